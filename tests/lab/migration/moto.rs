//! What moto holds, and the calls that kops makes to it during a roll.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer};

use crate::support::model::{Files, Role};

#[derive(Deserialize)]
pub struct Cloud {
    pub balancers: Vec<Balancer>,
    pub groups: Vec<Group>,
    /// The load balancer's host that each record is an alias of.
    pub records: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct Balancer {
    pub host: String,
    pub is_network: bool,
    pub targets: Vec<String>,
}

#[derive(Deserialize)]
pub struct Group {
    pub name: String,
    pub load_balancers: Vec<String>,
    pub target_groups: Vec<String>,
    pub version: String,
    #[serde(deserialize_with = "decoded")]
    pub user_data: String,
    pub instances: Vec<Instance>,
}

#[derive(Deserialize)]
pub struct Instance {
    pub id: String,
    pub version: String,
    #[serde(deserialize_with = "decoded")]
    pub user_data: String,
}

impl Group {
    pub fn role(&self) -> Role {
        match self.name.contains(".masters.") {
            true => Role::ControlPlane,
            false => Role::Node,
        }
    }

    pub fn instance_group(&self) -> &str {
        self.name.split('.').next().unwrap()
    }

    /// Takes the instance out of the group's load balancers.
    pub fn deregister(&self, id: &str) -> Result<(), String> {
        for name in &self.load_balancers {
            let form = format!("LoadBalancerName={name}&Instances.member.1.InstanceId={id}");
            call(
                "elasticloadbalancing",
                "2012-06-01",
                "DeregisterInstancesFromLoadBalancer",
                &form,
            )?;
        }
        for arn in &self.target_groups {
            let form = format!("TargetGroupArn={arn}&Targets.member.1.Id={id}");
            call(
                "elasticloadbalancing",
                "2015-12-01",
                "DeregisterTargets",
                &form,
            )?;
        }
        Ok(())
    }
}

pub fn cloud() -> Cloud {
    report_health(&BTreeMap::new())
}

/// Tells moto which targets of each load balancer are healthy.
pub fn report_health(healthy: &BTreeMap<String, Vec<String>>) -> Cloud {
    let answer = send(
        "POST /lab/cloud",
        "",
        &serde_json::to_string(healthy).unwrap(),
    );
    serde_json::from_str(&answer.unwrap()).unwrap()
}

pub fn store() -> Files {
    serde_json::from_str(&send("POST /lab/store", "", "").unwrap()).unwrap()
}

/// The group starts another at once.
pub fn terminate(id: &str) {
    let form = format!("InstanceId={id}&ShouldDecrementDesiredCapacity=false");
    call(
        "autoscaling",
        "2011-01-01",
        "TerminateInstanceInAutoScalingGroup",
        &form,
    )
    .unwrap();
}

/// With no key, it makes the bucket.
pub fn put(key: &str, text: &str) {
    send(&format!("PUT /kops-state/{key}"), &signature("s3"), text).unwrap();
}

fn call(service: &str, version: &str, action: &str, form: &str) -> Result<String, String> {
    let headers = signature(service) + "Content-Type: application/x-www-form-urlencoded\r\n";
    send(
        "POST /",
        &headers,
        &format!("Action={action}&Version={version}&{form}"),
    )
}

/// moto reads the service from it, and does not verify it.
fn signature(service: &str) -> String {
    format!(
        "Authorization: AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/{service}/aws4_request, \
         SignedHeaders=host, Signature=0\r\n"
    )
}

fn send(method_and_path: &str, headers: &str, body: &str) -> Result<String, String> {
    let (address, length) = ("127.0.0.1:5000", body.len());
    let mut stream = TcpStream::connect(address).unwrap();
    let request = format!(
        "{method_and_path} HTTP/1.0\r\nHost: {address}\r\nContent-Length: {length}\r\n{headers}\r\n{body}"
    );
    stream.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    match answer.split_once("\r\n\r\n") {
        Some((head, body)) if head.split(' ').nth(1) == Some("200") => Ok(body.to_owned()),
        _ => Err(answer),
    }
}

fn decoded<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
    Ok(String::from_utf8(bytes.unwrap()).unwrap())
}
