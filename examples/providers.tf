# Gives the kubernetes and helm providers an address, a TLS server name and a CA that work, whether
# or not the certificate has the load balancer's name yet.

variable "token" {
  type      = string
  sensitive = true
}

data "external" "api" {
  program = ["kopsan", "endpoint", "demo.k8s.local", "--output", "json", "--state", "s3://kops-state"]
}

provider "kubernetes" {
  host                   = data.external.api.result.host
  tls_server_name        = data.external.api.result.tls_server_name
  cluster_ca_certificate = data.external.api.result.cluster_ca_certificate
  token                  = var.token
}

provider "helm" {
  kubernetes = {
    host                   = data.external.api.result.host
    tls_server_name        = data.external.api.result.tls_server_name
    cluster_ca_certificate = data.external.api.result.cluster_ca_certificate
    token                  = var.token
  }
}
