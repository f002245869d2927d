# A server-side configuration for Atlantis: atlantis server --repo-config atlantis.yaml
# The server needs kopsan on its PATH, KOPS_STATE_STORE, and the policy in ../iam/check.json.
repos:
  - id: github.com/OWNER/REPOSITORY
    workflow: kopsan

workflows:
  kopsan:
    plan:
      steps:
        - run: kopsan prepare --check
        - init
        - plan
        - run: terraform show -json "$PLANFILE" | kopsan check --terraform -
    apply:
      steps:
        # A plan that kopsan stopped is still on disk, so it is checked again.
        - run: terraform show -json "$PLANFILE" | kopsan check --terraform -
        - apply
        - run: kopsan check --wait 15m --strict
        # It prints a migration's next step, and writes nothing.
        - run: kopsan migrate
