//! A scriptable stand-in for ELB, Auto Scaling, STS and S3, with the limits of AWS that moto does not have.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use quick_xml::escape::escape;

use super::http::{self, Request, Response};

pub const ACCOUNT: &str = "111122223333";
pub const BUCKET: &str = "kops-state";
pub const VPC: &str = "vpc-0demo";
const CONTROLLER_GROUP: &str = "kops-controller";

#[derive(Clone, Debug)]
pub struct Balancer {
    pub name: String,
    pub host: String,
    pub is_network: bool,
    pub tags: Vec<(String, String)>,
    /// Port and protocol.
    pub listeners: Vec<(u16, &'static str)>,
    pub vpc: String,
    pub is_internal: bool,
    /// Its targets. One that `health` does not name is healthy.
    pub instances: Vec<String>,
    /// More targets: the instance, its state as this class spells it, and the reason.
    pub health: Vec<(String, &'static str, &'static str)>,
}

impl Balancer {
    pub fn api(cluster: &str, host: &str, port: u16) -> Self {
        Self {
            name: host.split('.').next().unwrap().to_owned(),
            host: host.to_owned(),
            is_network: false,
            tags: vec![
                ("KubernetesCluster".into(), cluster.into()),
                ("Name".into(), format!("api.{cluster}")),
            ],
            listeners: vec![(port, "TCP")],
            vpc: VPC.to_owned(),
            is_internal: false,
            instances: Vec::new(),
            health: Vec::new(),
        }
    }

    pub fn tagged(mut self, key: &str, value: &str) -> Self {
        self.tags.retain(|tag| tag.0 != key);
        self.tags.push((key.into(), value.into()));
        self
    }

    fn targets(&self) -> Vec<(String, &'static str, &'static str)> {
        let healthy = if self.is_network {
            ("healthy", "")
        } else {
            ("InService", "N/A")
        };
        let others = self
            .instances
            .iter()
            .filter(|id| self.health.iter().all(|one| one.0 != **id));
        others
            .map(|id| (id.clone(), healthy.0, healthy.1))
            .chain(self.health.clone())
            .collect()
    }
}

/// An Auto Scaling group, as kops makes it with Terraform.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub name: String,
    pub tags: Vec<(String, String)>,
    pub load_balancers: Vec<String>,
    pub target_groups: Vec<String>,
    /// Of its launch template.
    pub version: u32,
    /// Each instance's id, and the version that it was launched from.
    pub instances: Vec<(String, u32)>,
}

impl Group {
    /// `role` is `control-plane`, `apiserver`, `node` or `bastion`.
    pub fn new(cluster: &str, instance_group: &str, role: &str) -> Self {
        let infix = match role {
            "control-plane" => ".masters",
            "apiserver" => ".apiservers",
            _ => "",
        };
        Self {
            name: format!("{instance_group}{infix}.{cluster}"),
            tags: vec![
                ("KubernetesCluster".into(), cluster.into()),
                ("kops.k8s.io/instancegroup".into(), instance_group.into()),
                (format!("k8s.io/role/{role}"), "1".into()),
            ],
            version: 1,
            ..Self::default()
        }
    }

    fn describe(&self) -> String {
        let template = |version: u32| {
            format!(
                "<LaunchTemplate><LaunchTemplateId>lt-0demo</LaunchTemplateId><Version>{version}</Version></LaunchTemplate>"
            )
        };
        let instance = |(id, version): &(String, u32)| {
            format!(
                "<InstanceId>{id}</InstanceId><LifecycleState>InService</LifecycleState>{}",
                template(*version)
            )
        };
        let tag = |(key, value): &(String, String)| {
            format!("<Key>{}</Key><Value>{}</Value>", escape(key), escape(value))
        };
        [
            format!(
                "<AutoScalingGroupName>{}</AutoScalingGroupName>",
                escape(&self.name)
            ),
            template(self.version),
            members(
                "LoadBalancerNames",
                self.load_balancers
                    .iter()
                    .map(|name| escape(name).into_owned()),
            ),
            members("TargetGroupARNs", self.target_groups.iter().cloned()),
            members("Instances", self.instances.iter().map(instance)),
            members("Tags", self.tags.iter().map(tag)),
        ]
        .concat()
    }
}

/// Answers a call in the stand-in's place, or changes the state just before it is answered.
pub type Script = Box<dyn FnMut(&str, &Request, &mut State) -> Option<Response> + Send>;

#[derive(Default)]
pub struct State {
    pub account: String,
    pub balancers: Vec<Balancer>,
    pub groups: Vec<Group>,
    /// The objects of [`BUCKET`], the only bucket.
    pub objects: BTreeMap<String, Vec<u8>>,
    pub bucket_region: String,
    pub has_default_encryption: bool,
    pub page_size: usize,
    pub delay: Duration,
    /// Each call, by action. Those of the ELBv2 API end in `V2`.
    pub calls: Vec<(String, Request)>,
    script: Option<Script>,
}

#[derive(Clone)]
pub struct FakeAws {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl FakeAws {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State {
            account: ACCOUNT.into(),
            page_size: 400,
            ..State::default()
        }));
        let shared = Arc::clone(&state);
        let port = http::serve(move |request| {
            let delay = shared.lock().unwrap().delay;
            std::thread::sleep(delay);
            shared.lock().unwrap().answer(request)
        });
        Self {
            url: format!("http://127.0.0.1:{port}"),
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn script(
        &self,
        script: impl FnMut(&str, &Request, &mut State) -> Option<Response> + Send + 'static,
    ) {
        self.state().script = Some(Box::new(script));
    }

    pub fn calls(&self, action: &str) -> Vec<Request> {
        self.state()
            .calls
            .iter()
            .filter(|call| call.0 == action)
            .map(|call| call.1.clone())
            .collect()
    }
}

/// An error of the Query protocol, which ELB and STS speak.
pub fn query_error(status: u16, code: &str) -> Response {
    Response::new(
        status,
        format!(
            "<ErrorResponse><Error><Code>{code}</Code><Message>no</Message></Error></ErrorResponse>"
        ),
    )
}

pub fn s3_error(status: u16, code: &str) -> Response {
    Response::new(
        status,
        format!("<Error><Code>{code}</Code><Message>no</Message></Error>"),
    )
}

pub fn etag(bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    format!("\"{:x}\"", hasher.finish())
}

/// The access key id and the region that a request was signed with.
pub fn signature(request: &Request) -> (String, String) {
    let scope: Vec<_> = request.headers["authorization"]
        .split("Credential=")
        .nth(1)
        .unwrap()
        .split('/')
        .collect();
    (scope[0].to_owned(), scope[2].to_owned())
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        let has = |key| request.form.contains_key(key);
        let action = match (
            request.form.get("Action"),
            request.headers.get("x-amz-target"),
            request.method.as_str(),
        ) {
            (Some(action), ..) if request.form["Version"] == "2015-12-01" => format!("{action}V2"),
            (Some(action), ..) => action.clone(),
            (_, Some(target), _) => target.rsplit('.').next().unwrap().to_owned(),
            _ if has("location") => "GetBucketLocation".into(),
            _ if has("encryption") => "GetBucketEncryption".into(),
            _ if has("list-type") => "ListObjects".into(),
            (.., "HEAD") => "HeadBucket".into(),
            (.., "PUT") => "PutObject".into(),
            (.., "DELETE") => "DeleteObject".into(),
            _ => "GetObject".into(),
        };
        self.calls.push((action.clone(), request.clone()));
        let mut script = self.script.take();
        let scripted = script
            .as_mut()
            .and_then(|script| script(&action, request, self));
        self.script = script;
        scripted.unwrap_or_else(|| {
            if has("Action") {
                self.query(&action, request)
            } else {
                self.s3(&action, request)
            }
        })
    }

    fn query(&self, action: &str, request: &Request) -> Response {
        let is_network = action.ends_with("V2");
        let all: Vec<_> = self
            .balancers
            .iter()
            .filter(|one| one.is_network == is_network)
            .collect();
        let named = |key: &str| {
            all.iter()
                .filter(|one| request.form.get(key) == Some(&one.name))
                .copied()
                .collect::<Vec<_>>()
        };
        let id_element = if is_network {
            "ResourceArn"
        } else {
            "LoadBalancerName"
        };
        let action = action.trim_end_matches("V2");
        let body = match action {
            "GetCallerIdentity" => format!("<Account>{}</Account>", self.account),
            "DescribeAutoScalingGroups" => {
                members("AutoScalingGroups", self.groups.iter().map(Group::describe))
            }
            "DescribeLoadBalancers" => {
                let start = request
                    .form
                    .get("Marker")
                    .map_or(0, |marker| marker.parse().unwrap());
                let end = all.len().min(start + self.page_size);
                let marker = if end < all.len() {
                    format!("<NextMarker>{end}</NextMarker>")
                } else {
                    String::new()
                };
                let list = if is_network {
                    "LoadBalancers"
                } else {
                    "LoadBalancerDescriptions"
                };
                members(list, all[start..end].iter().map(|one| describe(one))) + &marker
            }
            "DescribeTags" => {
                let ids: Vec<_> = request
                    .form
                    .iter()
                    .filter(|(key, _)| key.contains(".member."))
                    .map(|(_, id)| id)
                    .collect();
                let found: Vec<_> = all.iter().filter(|one| ids.contains(&&one.name)).collect();
                if ids.len() > 20 {
                    return query_error(400, "ValidationError");
                } else if found.len() < ids.len() {
                    return query_error(400, "LoadBalancerNotFound");
                }
                let tag = |(key, value): &(String, String)| {
                    format!("<Key>{}</Key><Value>{}</Value>", escape(key), escape(value))
                };
                let tags = |one: &&&Balancer| {
                    format!(
                        "<{id_element}>{}</{id_element}>{}",
                        one.name,
                        members("Tags", one.tags.iter().map(tag))
                    )
                };
                members("TagDescriptions", found.iter().map(tags))
            }
            "DescribeListeners" => {
                let listeners = named("LoadBalancerArn")
                    .into_iter()
                    .flat_map(|one| &one.listeners);
                members(
                    "Listeners",
                    listeners.map(|(port, protocol)| {
                        format!("<Port>{port}</Port><Protocol>{protocol}</Protocol>")
                    }),
                )
            }
            // As kops makes them: one for the API, and one for kops-controller.
            "DescribeTargetGroups" => {
                let groups = named("LoadBalancerArn").into_iter().flat_map(|one| {
                    [(CONTROLLER_GROUP, 3988), (one.name.as_str(), 443)].map(|(arn, port)| {
                        format!("<TargetGroupArn>{arn}</TargetGroupArn><Port>{port}</Port>")
                    })
                });
                members("TargetGroups", groups)
            }
            "DescribeTargetHealth" => {
                let targets = match named("TargetGroupArn").first() {
                    Some(one) => one.targets(),
                    None => vec![("i-0c0c0c0c".into(), "unhealthy", "Target.Timeout")],
                };
                let describe = |(id, state, reason)| {
                    format!(
                        "<Target><Id>{id}</Id></Target><TargetHealth><State>{state}</State><Reason>{reason}</Reason></TargetHealth>"
                    )
                };
                members(
                    "TargetHealthDescriptions",
                    targets.into_iter().map(describe),
                )
            }
            "DescribeInstanceHealth" => {
                let targets = named("LoadBalancerName")
                    .into_iter()
                    .flat_map(Balancer::targets);
                let describe = |(id, state, reason)| {
                    format!(
                        "<InstanceId>{id}</InstanceId><State>{state}</State><Description>{reason}</Description>"
                    )
                };
                members("InstanceStates", targets.map(describe))
            }
            _ => return query_error(400, "InvalidAction"),
        };
        Response::new(
            200,
            format!("<{action}Response><{action}Result>{body}</{action}Result></{action}Response>"),
        )
    }

    fn s3(&mut self, action: &str, request: &Request) -> Response {
        let (bucket, key) = request.path[1..]
            .split_once('/')
            .unwrap_or((&request.path[1..], ""));
        let region = if self.bucket_region.is_empty() {
            "us-east-1"
        } else {
            &self.bucket_region
        };
        let etag = self.objects.get(key).map(|bytes| etag(bytes));
        match action {
            _ if bucket != BUCKET => s3_error(404, "NoSuchBucket"),
            "GetBucketLocation" => Response::new(
                200,
                format!(
                    "<LocationConstraint>{}</LocationConstraint>",
                    self.bucket_region
                ),
            ),
            _ if signature(request).1 != region => {
                Response::new(301, "").with("x-amz-bucket-region", region)
            }
            "HeadBucket" => Response::new(200, "").with("x-amz-bucket-region", region),
            "GetBucketEncryption" if self.has_default_encryption => Response::new(
                200,
                "<ServerSideEncryptionConfiguration><Rule><ApplyServerSideEncryptionByDefault><SSEAlgorithm>aws:kms</SSEAlgorithm>\
                 </ApplyServerSideEncryptionByDefault></Rule></ServerSideEncryptionConfiguration>",
            ),
            "GetBucketEncryption" => {
                s3_error(404, "ServerSideEncryptionConfigurationNotFoundError")
            }
            "ListObjects" => self.list(request),
            "GetObject" => match etag {
                Some(etag) => Response::new(200, self.objects[key].clone()).with("ETag", &etag),
                None => s3_error(404, "NoSuchKey"),
            },
            "PutObject" => {
                let is_taken = request.headers.contains_key("if-none-match") && etag.is_some();
                if is_taken
                    || request
                        .headers
                        .get("if-match")
                        .is_some_and(|wanted| Some(wanted) != etag.as_ref())
                {
                    return s3_error(412, "PreconditionFailed");
                }
                self.objects.insert(key.to_owned(), request.body.clone());
                Response::new(200, "")
            }
            "DeleteObject" => {
                self.objects.remove(key);
                Response::new(204, "")
            }
            _ => s3_error(400, "InvalidRequest"),
        }
    }

    fn list(&self, request: &Request) -> Response {
        let prefix = request.form.get("prefix").cloned().unwrap_or_default();
        let is_delimited = request.form.contains_key("delimiter");
        let entry = |key: &String| match key[prefix.len()..].split_once('/') {
            Some((folder, _)) if is_delimited => {
                format!("<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>")
            }
            _ => format!("<Contents><Key>{key}</Key></Contents>"),
        };
        let mut entries: Vec<_> = self
            .objects
            .keys()
            .filter(|key| key.starts_with(&prefix))
            .map(entry)
            .collect();
        entries.dedup();
        let start = request
            .form
            .get("continuation-token")
            .map_or(0, |token| token.parse().unwrap());
        let end = entries.len().min(start + self.page_size);
        let token = if end < entries.len() {
            format!("<NextContinuationToken>{end}</NextContinuationToken>")
        } else {
            String::new()
        };
        Response::new(
            200,
            format!(
                "<ListBucketResult>{}{token}</ListBucketResult>",
                entries[start..end].concat()
            ),
        )
    }
}

fn describe(
    Balancer {
        name,
        host,
        vpc,
        is_network,
        listeners,
        instances,
        is_internal,
        ..
    }: &Balancer,
) -> String {
    let scheme = if *is_internal {
        "internal"
    } else {
        "internet-facing"
    };
    if *is_network {
        return format!(
            "<LoadBalancerArn>{name}</LoadBalancerArn><DNSName>{host}</DNSName><Type>network</Type><VpcId>{vpc}</VpcId><Scheme>{scheme}</Scheme>"
        );
    }
    let listener = |(port, protocol): &(u16, &str)| {
        format!(
            "<Listener><Protocol>{protocol}</Protocol><LoadBalancerPort>{port}</LoadBalancerPort><InstancePort>443</InstancePort></Listener>"
        )
    };
    format!(
        "<LoadBalancerName>{name}</LoadBalancerName><DNSName>{host}</DNSName><VPCId>{vpc}</VPCId><Scheme>{scheme}</Scheme>{}{}",
        members("ListenerDescriptions", listeners.iter().map(listener)),
        members(
            "Instances",
            instances
                .iter()
                .map(|id| format!("<InstanceId>{id}</InstanceId>"))
        ),
    )
}

fn members(list: &str, items: impl Iterator<Item = String>) -> String {
    format!(
        "<{list}>{}</{list}>",
        items
            .map(|item| format!("<member>{item}</member>"))
            .collect::<String>()
    )
}
