# Copy this to .pre-commit-config.yaml, and run `pre-commit install`. kops's output is in ./cluster.

# No other hook may tidy these files, since nodes check them against a hash.
exclude: ^cluster/data/

repos:
  - repo: local
    hooks:
      - id: kopsan-prepare
        name: kopsan's files match kops's output
        entry: kopsan prepare --check --terraform cluster
        language: system
        always_run: true
        pass_filenames: false
