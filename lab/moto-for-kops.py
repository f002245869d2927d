"""moto's server, with what a whole kops cluster needs and moto lacks.

Usage: moto-for-kops.py ADDRESSES [moto_server's arguments]

ADDRESSES is a JSON file, read whenever a load balancer is created:
{"<its name>": {"dns_name": "...", "ips": ["...", ...]}}. An NLB gets one network interface in each
subnet, with the address that lies in that subnet.

Two more paths serve a test that plays the instances and the load balancers:

/lab/cloud  Lists the load balancers, groups and DNS records. If the request has a body, it names
            the targets that pass their health checks: {"<DNS name>": ["<instance>", ...]}.
/lab/store  Has the text of each object in S3, by its key.
"""

import ipaddress
import json
import sys
from collections.abc import Callable, Iterable
from typing import Any

from moto.autoscaling import models as autoscaling
from moto.core import DEFAULT_ACCOUNT_ID
from moto.core.types import Base64EncodedString
from moto.ec2.models.launch_templates import LaunchTemplateVersion
from moto.elb.exceptions import LoadBalancerNotFoundError
from moto.elb.models import ELBBackend, elb_backends
from moto.elbv2 import models as elbv2
from moto.moto_server.werkzeug_app import DomainDispatcherApplication
from moto.route53.models import route53_backends
from moto.s3.models import s3_backends
from moto.server import main
from werkzeug.wrappers import Request, Response

REGION = "us-east-1"
Original = Callable[..., Any]
# A load balancer that is not in here reports each target as healthy.
healthy_targets: dict[str, list[str]] = {}


def wrap(owner, name):
    """Replaces owner.name with the decorated function, which gets the original first."""

    def install(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **named: wrapper(original, *args, **named))

    return install


def addresses_of(balancer):
    with open(sys.argv[1]) as file:
        return json.load(file).get(balancer.name, {})


def description(arn):
    return "ELB " + arn.split(":loadbalancer/")[1]


@wrap(elbv2, "make_arn_for_load_balancer")
def arn_of_nlb(original, **named):
    return original(**named).replace("/app/", "/net/")


@wrap(ELBBackend, "create_load_balancer")
def create_classic(original, backend, *args, **named):
    balancer = original(backend, *args, **named)
    balancer.dns_name = addresses_of(balancer).get("dns_name", balancer.dns_name)
    # An alias record needs it.
    balancer.canonical_hosted_zone_name_id = "Z35SXDOTRQ7X7K"
    return balancer


@wrap(elbv2.ELBv2Backend, "create_load_balancer")
def create_nlb(original, backend, *args, **named):
    balancer = original(backend, *args, **named)
    addresses = addresses_of(balancer)
    balancer.dns_name = addresses.get("dns_name", balancer.dns_name)
    for subnet in balancer.subnets:
        network = ipaddress.ip_network(subnet.cidr_block)
        inside = [ip for ip in addresses.get("ips", []) if ipaddress.ip_address(ip) in network]
        interface = backend.ec2_backend.create_network_interface(
            subnet, inside, description=description(balancer.arn)
        )
        interface.interface_type = "network_load_balancer"
    return balancer


@wrap(elbv2.ELBv2Backend, "delete_load_balancer")
def delete_nlb(original, backend, arn):
    for interface in list(backend.ec2_backend.enis.values()):
        if interface.description == description(arn):
            backend.ec2_backend.delete_network_interface(interface.id)
    return original(backend, arn)


@wrap(elbv2.ELBv2Backend, "create_target_group")
def allow_double_hyphen(original, backend, name, **named):
    group = original(backend, name.replace("--", "-"), **named)
    group.name = name
    return group


# Without it the provider fails when a launch template's version is not known at plan time.
autoscaling.FakeAutoScalingGroup.capacity_reservation_specification = {
    "CapacityReservationPreference": "default"
}


@wrap(LaunchTemplateVersion, "__init__")
def type_user_data(original: Original, version: Any, *args: Any, **named: Any) -> None:
    """moto starts no instance from a later version, whose user data it keeps as a plain string."""
    original(version, *args, **named)
    if isinstance(version.data.get("UserData"), str):
        version.data["UserData"] = Base64EncodedString(version.data["UserData"])


@wrap(autoscaling.InstanceState, "__init__")
def keep_launch_template(original: Original, state: Any, *args: Any, **named: Any) -> None:
    """An instance keeps the version and the user data that it was started with."""
    original(state, *args, **named)
    group = state.auto_scaling_group
    state.started_from = group.launch_template
    state.user_data = group.user_data


autoscaling.InstanceState.launch_template = property(lambda state: state.started_from)


@wrap(autoscaling.AutoScalingBackend, "update_attached_elbs")
def register_every_group(_: Original, backend: Any, name: str) -> None:
    """moto lets each group deregister the instances of the others."""
    groups = list(backend.autoscaling_groups.values())
    for balancer in list(backend.elb_backend.load_balancers.values()):
        attached = [group for group in groups if balancer.name in group.load_balancer_names]
        balancer.instance_autoscaling_ids = [
            state.instance_id for group in attached for state in group.active_instances()
        ]


@wrap(ELBBackend, "deregister_instances")
def deregister_any_instance(
    original: Original, backend: Any, name: str, ids: Iterable[str], **_: Any
) -> Any:
    """kops deregisters an instance that its group registered."""
    if backend.get_load_balancer(name) is None:
        raise LoadBalancerNotFoundError(name)
    original(backend, name, ids, from_autoscaling=True)
    return original(backend, name, ids)


def is_healthy(dns_name: str, instance: str) -> bool:
    return instance in healthy_targets.get(dns_name, [instance])


@wrap(ELBBackend, "describe_instance_health")
def classic_health(original: Original, backend: Any, name: str, *args: Any) -> Any:
    states = original(backend, name, *args)
    for state in states:
        if not is_healthy(backend.get_load_balancer(name).dns_name, state["InstanceId"]):
            state["State"] = "OutOfService"
    return states


def target_groups_of(balancer: Any, port: int | None = None) -> list[str]:
    listeners = [one for one in list(balancer.listeners.values()) if port in (None, int(one.port))]
    return [action.data["TargetGroupArn"] for one in listeners for action in one.default_actions]


def nlbs() -> list[Any]:
    return list(elbv2.elbv2_backends[DEFAULT_ACCOUNT_ID][REGION].load_balancers.values())


@wrap(elbv2.FakeTargetGroup, "health_for")
def nlb_health(original: Original, group: Any, target: dict[str, Any], *args: Any) -> Any:
    health = original(group, target, *args)
    for balancer in nlbs():
        is_own = health.status == "healthy" and group.arn in target_groups_of(balancer)
        if is_own and not is_healthy(balancer.dns_name, target["Id"]):
            health.status, health.reason = "initial", "Elb.InitialHealthChecking"
    return health


def describe_group(group: Any) -> dict[str, Any]:
    return {
        "name": group.name,
        "load_balancers": group.load_balancer_names,
        "target_groups": group.target_group_arns,
        "version": str(group.launch_template_version),
        "user_data": str(group.user_data),
        "instances": [
            {
                "id": state.instance_id,
                "version": str(state.started_from["Version"]),
                "user_data": str(state.user_data),
            }
            for state in group.instance_states
        ],
    }


def describe_cloud() -> dict[str, Any]:
    account = DEFAULT_ACCOUNT_ID
    target_groups = elbv2.elbv2_backends[account][REGION].target_groups
    balancers = [
        {"host": one.dns_name, "is_network": False, "targets": one.instance_ids}
        for one in list(elb_backends[account][REGION].load_balancers.values())
    ]
    for one in nlbs():
        targets = [id for arn in target_groups_of(one, 443) for id in list(target_groups[arn].targets)]
        balancers.append({"host": one.dns_name, "is_network": True, "targets": targets})
    groups = autoscaling.autoscaling_backends[account][REGION].autoscaling_groups
    zones = list(route53_backends[account]["aws"].zones.values())
    return {
        "balancers": balancers,
        "groups": [describe_group(group) for group in list(groups.values())],
        "records": {
            record.name.rstrip("."): record.alias_target["DNSName"].rstrip(".")
            for zone in zones
            for record in list(zone.rrsets)
            if record.type == "A" and record.alias_target
        },
    }


def describe_store() -> dict[str, str]:
    buckets = s3_backends[DEFAULT_ACCOUNT_ID]["aws"].buckets.values()
    return {key: bucket.keys[key].value.decode() for bucket in buckets for key in bucket.keys}


@wrap(DomainDispatcherApplication, "__call__")
def serve_lab(original: Original, application: Any, environ: dict[str, Any], start: Original) -> Any:
    describe = {"/lab/cloud": describe_cloud, "/lab/store": describe_store}.get(environ["PATH_INFO"])
    if describe is None:
        return original(application, environ, start)
    healthy_targets.update(json.loads(Request(environ).get_data() or "{}"))
    return Response(json.dumps(describe()))(environ, start)


main(sys.argv[2:])
