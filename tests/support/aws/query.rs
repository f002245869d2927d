//! The stand-in's load balancers and Auto Scaling groups, and its answers in the Query protocol.

use quick_xml::escape::escape;

use super::{State, VPC};
use crate::support::api::ago;
use crate::support::http::{Request, Response};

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
    pub health: Vec<Target>,
    pub is_controller_down: bool,
    /// An NLB's, if they are not one with the targets above and one for kops-controller.
    pub target_groups: Option<Vec<TargetGroup>>,
}

pub type Target = (String, &'static str, &'static str);

#[derive(Clone, Debug)]
pub struct TargetGroup {
    pub arn: String,
    pub port: u16,
    pub health: Vec<Target>,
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
            is_controller_down: false,
            target_groups: None,
        }
    }

    pub fn tagged(mut self, key: &str, value: &str) -> Self {
        self.tags.retain(|tag| tag.0 != key);
        self.tags.push((key.into(), value.into()));
        self
    }

    fn target_groups(&self) -> Vec<TargetGroup> {
        let group = |arn: &str, port, health| TargetGroup {
            arn: arn.into(),
            port,
            health,
        };
        let down = ("i-0c0c0c0c".into(), "unhealthy", "Target.Timeout");
        // A group that no listener uses must not count.
        let is_used = self.listeners.iter().any(|listener| listener.0 == 3988);
        let controller = if is_used && !self.is_controller_down {
            self.targets()
        } else {
            vec![down]
        };
        self.target_groups.clone().unwrap_or_else(|| {
            vec![
                group(CONTROLLER_GROUP, 3988, controller),
                group(&self.name, 443, self.targets()),
            ]
        })
    }

    fn targets(&self) -> Vec<Target> {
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
    pub warm_pool: Option<Vec<(String, u32)>>,
    /// The lifecycle state of each instance that is not in service.
    pub states: Vec<(String, &'static str)>,
    pub desired: Option<usize>,
    /// The newest first.
    pub activities: Vec<Activity>,
}

#[derive(Clone, Debug)]
pub struct Activity {
    description: String,
    minutes_ago: i64,
    failure: Option<String>,
}

impl Activity {
    pub fn launched(instance: &str, minutes_ago: i64) -> Self {
        Self {
            description: format!("Launching a new EC2 instance: {instance}"),
            minutes_ago,
            failure: None,
        }
    }

    pub fn failed(reason: &str) -> Self {
        Self {
            description: format!("Launching a new EC2 instance.  Status Reason: {reason}"),
            minutes_ago: 2,
            failure: Some(reason.to_owned()),
        }
    }

    fn describe(&self) -> String {
        format!(
            "<Description>{}</Description><StartTime>{}</StartTime><StatusCode>{}</StatusCode><StatusMessage>{}</StatusMessage>",
            escape(&self.description),
            ago(self.minutes_ago),
            if self.failure.is_some() {
                "Failed"
            } else {
                "Successful"
            },
            escape(self.failure.as_deref().unwrap_or_default())
        )
    }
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
        let tag = |(key, value): &(String, String)| {
            format!("<Key>{}</Key><Value>{}</Value>", escape(key), escape(value))
        };
        [
            format!(
                "<AutoScalingGroupName>{}</AutoScalingGroupName>",
                escape(&self.name)
            ),
            template(self.version),
            (self.warm_pool.iter())
                .map(|_| "<WarmPoolConfiguration><MinSize>1</MinSize></WarmPoolConfiguration>")
                .collect(),
            members(
                "LoadBalancerNames",
                self.load_balancers
                    .iter()
                    .map(|name| escape(name).into_owned()),
            ),
            members("TargetGroupARNs", self.target_groups.iter().cloned()),
            format!(
                "<DesiredCapacity>{}</DesiredCapacity>",
                self.desired.unwrap_or(self.instances.len())
            ),
            members(
                "Instances",
                self.instances.iter().map(|one| {
                    let state = self.states.iter().find(|state| state.0 == one.0);
                    instance(one, state.map_or("InService", |state| state.1))
                }),
            ),
            members("Tags", self.tags.iter().map(tag)),
        ]
        .concat()
    }
}

fn template(version: u32) -> String {
    format!(
        "<LaunchTemplate><LaunchTemplateId>lt-0demo</LaunchTemplateId><Version>{version}</Version></LaunchTemplate>"
    )
}

fn instance((id, version): &(String, u32), state: &str) -> String {
    format!(
        "<InstanceId>{id}</InstanceId><LifecycleState>{state}</LifecycleState>{}",
        template(*version)
    )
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

impl State {
    /// Auto Scaling's paging.
    fn page<'a, T>(&self, all: &'a [T], request: &Request) -> (&'a [T], String) {
        let start = request
            .form
            .get("NextToken")
            .map_or(0, |token| token.parse().unwrap());
        let end = all.len().min(start + self.page_size);
        let token = (end < all.len()).then(|| format!("<NextToken>{end}</NextToken>"));
        (&all[start..end], token.unwrap_or_default())
    }

    pub(super) fn query(&self, action: &str, request: &Request) -> Response {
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
                let (page, token) = self.page(&self.groups, request);
                members("AutoScalingGroups", page.iter().map(Group::describe)) + &token
            }
            "DescribeScalingActivities" => {
                let name = &request.form["AutoScalingGroupName"];
                let own = self.groups.iter().find(|group| group.name == *name);
                let (page, token) = self.page(own.map_or(&[], |group| &group.activities), request);
                members("Activities", page.iter().map(Activity::describe)) + &token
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
            "DescribeTargetGroups" => {
                let asked = request.form.get("TargetGroupArns.member.1");
                if asked.is_some_and(|arn| !self.target_groups.contains(arn)) {
                    return query_error(400, "TargetGroupNotFound");
                }
                let groups = named("LoadBalancerArn")
                    .into_iter()
                    .flat_map(Balancer::target_groups);
                let describe = |TargetGroup { arn, port, .. }| {
                    format!("<TargetGroupArn>{arn}</TargetGroupArn><Port>{port}</Port>")
                };
                members("TargetGroups", groups.map(describe))
            }
            "DescribeWarmPool" => {
                let name = &request.form["AutoScalingGroupName"];
                let own = self.groups.iter().filter(|group| group.name == *name);
                members(
                    "Instances",
                    own.flat_map(|group| group.warm_pool.iter().flatten())
                        .map(|one| instance(one, "Warmed:Stopped")),
                )
            }
            "DescribeTargetHealth" => {
                let mut groups = all.iter().flat_map(|one| one.target_groups());
                let own = groups.find(|group| group.arn == request.form["TargetGroupArn"]);
                let targets = own.map_or(Vec::new(), |group| group.health);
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
            "<LoadBalancerArn>{name}</LoadBalancerArn><DNSName>{host}</DNSName><Type>network</Type><VpcId>{vpc}</VpcId><Scheme>{scheme}</Scheme><CreatedTime>{}</CreatedTime>",
            ago(60)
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
