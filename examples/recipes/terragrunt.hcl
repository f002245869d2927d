# Runs `kopsan prepare` in the copy that Terragrunt applies, so its two files need not be committed.
terraform {
  source = "../cluster"

  # Hooks run in the order of this file. Put any hook that renders or patches kops's output above.
  before_hook "kopsan_prepare" {
    commands = get_terraform_commands_that_need_vars()

    # The copy may not remember a stage. So during a migration, run `kopsan migrate` in this folder
    # and commit the two files that it writes to ../cluster. Without them, every plan stops.
    execute = ["kopsan", "prepare"]
  }

  after_hook "kopsan_check" {
    commands = ["apply"]
    execute  = ["kopsan", "check", "--wait", "15m", "--strict"]
  }

  # It prints a migration's next step. Without a terminal, it writes nothing.
  after_hook "kopsan_migrate" {
    commands = ["apply"]
    execute  = ["kopsan", "migrate"]
  }
}
