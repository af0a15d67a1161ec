# One apply builds a tenant below the existing namespace `company`, and fills it.
terraform {
  required_providers {
    pleach = { source = "pleach.dev/pleach/pleach" }
  }
}

provider "pleach" {
  # Or config_path = "~/.kube/config". Left empty, it reads KUBE_CONFIG_PATH.
}

resource "pleach_hierarchy" "company" {
  namespace                = "company"
  allow_cascading_deletion = false
}

resource "pleach_propagation" "limit_ranges" {
  resource = "limitranges"
  mode     = "Propagate"
}

resource "pleach_cluster_tenancy_policy" "registries" {
  metadata {
    name = "registries"
  }
  spec {
    namespace_selector {
      match_labels = { environment = "production" }
    }
    guardrails {
      images {
        allow = ["registry.example.com"]
      }
    }
  }
}

module "shop" {
  source = "./tenant"
  name   = "shop"
  parent = pleach_hierarchy.company.id
}

data "pleach_tree" "company" {
  root       = "company"
  depends_on = [module.shop]
}

output "namespaces" {
  value = data.pleach_tree.company.names
}

variable "database" {
  description = "A workload that the internet must not reach, such as shop-prod/db."
  type        = string
  default     = null
}

data "pleach_reachability" "database" {
  count      = var.database == null ? 0 : 1
  from       = "203.0.113.7"
  to         = var.database
  port       = 5432
  depends_on = [module.shop]

  lifecycle {
    postcondition {
      condition     = self.blocked
      error_message = join("; ", self.reasons)
    }
  }
}
