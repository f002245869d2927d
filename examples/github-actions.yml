# Copy to .github/workflows/. It stops a plan that would break the API's address, and checks the
# cluster after the apply. Set the variables AWS_ROLE and KOPS_STATE_STORE, and replace OWNER and
# SHA256 below. Run `kopsan prepare` after each `kops update cluster`, and commit its two files.
# During a migration, the job's summary says what the plan does, and then what the next step is.
name: cluster

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write

env:
  KOPS_STATE_STORE: ${{ vars.KOPS_STATE_STORE }}

jobs:
  terraform:
    runs-on: ubuntu-latest
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: hashicorp/setup-terraform@v4
        with:
          terraform_wrapper: false
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-region: us-east-1
      - uses: OWNER/kopsan@v0.1.0
        with:
          version: 0.1.0
          # The checksum in the release's SHA256SUMS for x86_64-unknown-linux-gnu.
          sha256: SHA256
      - name: Do kopsan's files match kops's?
        run: kopsan prepare --check
      - name: Plan
        run: |
          terraform init -input=false
          terraform plan -input=false -out=tf.plan
      - name: Will the API keep its name?
        run: terraform show -json tf.plan | kopsan check --terraform - --output github
      - name: Apply, and check the cluster
        if: github.event_name == 'push'
        run: |
          terraform apply -input=false tf.plan
          kopsan check --wait 15m --strict --output github
