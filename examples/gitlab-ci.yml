# Include in .gitlab-ci.yml. Findings appear in the merge request's test report. The job needs AWS
# credentials and these variables:
#   KOPS_STATE_STORE
#   KOPSAN_RELEASES   the URL of kopsan's repository and /releases/download, or a mirror
#   KOPSAN_SHA256     the checksum in the release's SHA256SUMS for x86_64-unknown-linux-gnu
# Run `kopsan prepare` after each `kops update cluster`, and commit its two files.
kopsan:
  stage: test
  image:
    name: hashicorp/terraform:1.13
    entrypoint: [""]
  variables:
    KOPSAN_VERSION: 0.1.0
  before_script:
    - name=kopsan-$KOPSAN_VERSION-x86_64-unknown-linux-gnu
    - tools=$(mktemp -d)
    - wget -q -O "$tools/kopsan.tar.gz" "$KOPSAN_RELEASES/v$KOPSAN_VERSION/$name.tar.gz"
    - echo "$KOPSAN_SHA256  $tools/kopsan.tar.gz" | sha256sum -c
    - tar -xzf "$tools/kopsan.tar.gz" -C "$tools"
    - export PATH="$tools/$name:$PATH"
  script:
    - kopsan prepare --check
    - terraform init -input=false
    - terraform plan -input=false -out=tf.plan
    - terraform show -json tf.plan | kopsan check --terraform - --output junit >kopsan.xml
  artifacts:
    when: always
    reports:
      junit: kopsan.xml

# It gates a new plan, applies it, checks the cluster, and prints a migration's next step.
kopsan-apply:
  extends: kopsan
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  script:
    - kopsan prepare --check
    - terraform init -input=false
    - terraform plan -input=false -out=tf.plan
    - terraform show -json tf.plan | kopsan check --terraform -
    - terraform apply -input=false tf.plan
    - kopsan check --wait 15m --strict --output junit >kopsan.xml
    - kopsan migrate
