# Runs kopsan whenever the API load balancer's name changes, so that kubectl works as soon as
# `terraform apply` ends. The nodes get their addresses from the files that `kopsan prepare` writes:
#
#   kops update cluster --target=terraform --out=.
#   kopsan prepare
#   terraform apply
#
# Beside kops's kubernetes.tf, in a file that is not named kopsan.tf:
#
#   module "kopsan" {
#     source        = "./kopsan"
#     cluster_name  = local.cluster_name
#     load_balancer = aws_lb.api-demo-k8s-local.dns_name # or aws_elb.<name>.dns_name
#     state_store   = "s3://kops-state"
#   }

terraform {
  required_version = ">= 1.4"
}

variable "cluster_name" {
  description = "The kops cluster name"
  type        = string
}

variable "load_balancer" {
  description = "The DNS name of the API load balancer"
  type        = string
}

variable "state_store" {
  description = "The kops state store"
  type        = string
}

variable "flags" {
  description = "More flags for `kopsan fix`. Add \"--via\", \"ssm\" to repair the running nodes too"
  type        = list(string)
  default     = ["--wait", "15m"]
}

resource "terraform_data" "repair" {
  triggers_replace = [var.load_balancer]

  # Says at once if `kopsan prepare` was forgotten. The repair is still worth running then.
  provisioner "local-exec" {
    interpreter = ["kopsan", "prepare", "--check"]
    command     = var.cluster_name
    on_failure  = continue
  }

  provisioner "local-exec" {
    # An interpreter and no shell, so no value is ever parsed as shell syntax. The state file is
    # not complete during an apply, which is why the name is passed in.
    interpreter = concat(
      ["kopsan", "fix", "--yes", "--state", var.state_store, "--endpoint", var.load_balancer],
      var.flags,
    )
    command = var.cluster_name
  }
}

output "load_balancer" {
  description = "The same name, known only once the repair is done"
  value       = terraform_data.repair.id == "" ? null : var.load_balancer
}
