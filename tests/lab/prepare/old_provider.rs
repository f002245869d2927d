//! The files of each stage, with the oldest AWS provider that kops 1.24 and later allow.

use crate::lab;
use crate::support::render::Seen;
use crate::support::{Sandbox, Scenario, write};

#[test]
fn every_stage_validates_with_aws_provider_4_0() {
    let sandbox = Sandbox::new();
    sandbox.set("PATH", &lab::path());
    let mirror = r#"to=../mirror/registry.opentofu.org/hashicorp/aws/4.0.0/linux_$(tofu version | sed -n "s/^on linux_//p")
        mkdir -p $to; ln -s "$(command -v terraform-provider-aws_v4.0.0_x4)" $to"#;
    sandbox.run("sh", &format!("-ec '{mirror}'")).exits(0);
    let mut root = String::new();
    // kops 1.26 drops the Classic load balancer's rules, and kops 1.36 gives workers addresses.
    for row in ["1.26-public", "1.36-gossip"] {
        for stage in ["", "keep", "switch", "detach", "delete"] {
            let name = format!("m{}-{stage}", row.replace('.', "_"));
            Scenario::row(row).write(sandbox.path("work").join(&name), Seen::Nothing);
            let flag = if stage.is_empty() { "" } else { "--classic" };
            sandbox
                .kopsan(&format!("prepare --terraform {name} {flag} {stage}"))
                .exits(0);
            root += &format!("module \"{name}\" {{\n  source = \"./{name}\"\n}}\n");
        }
    }
    write(sandbox.path("work/main.tf"), root);
    sandbox
        .run("tofu", "init -plugin-dir=~/mirror")
        .exits(0)
        .says("v4.0.0");
    sandbox.run("tofu", "validate -no-color").exits(0);
}
