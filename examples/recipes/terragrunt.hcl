# Runs `kopsan prepare` in the copy that Terragrunt applies, so its two files need not be committed.
terraform {
  source = "../cluster"

  # Hooks run in the order of this file. Put any hook that renders or patches kops's output above.
  before_hook "kopsan_prepare" {
    commands = get_terraform_commands_that_need_vars()

    # The copy may not remember a stage. While you leave a Classic load balancer, add the stage
    # here, as in ["kopsan", "prepare", "--classic", "keep"]. Without it, every plan stops.
    execute = ["kopsan", "prepare"]
  }
}
