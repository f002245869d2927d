# Gives the kubernetes and helm providers an address, a TLS server name and a CA that work, with no
# kopsan on the runner. ./cluster holds kops's output, and `kopsan prepare` has added these outputs.
#
# In a move to an NLB they stay on the Classic load balancer until `--classic switch`, so the host is
# known in every plan. To replace a load balancer in one go, apply with -target=module.cluster first.

variable "token" {
  type      = string
  sensitive = true
}

module "cluster" {
  source = "./cluster"
}

provider "kubernetes" {
  host                   = module.cluster.kopsan_api_server
  tls_server_name        = module.cluster.kopsan_tls_server_name
  cluster_ca_certificate = module.cluster.kopsan_cluster_ca_certificate
  token                  = var.token
}

provider "helm" {
  kubernetes = {
    host                   = module.cluster.kopsan_api_server
    tls_server_name        = module.cluster.kopsan_tls_server_name
    cluster_ca_certificate = module.cluster.kopsan_cluster_ca_certificate
    token                  = var.token
  }
}
