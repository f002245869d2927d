"""moto's server, with what a whole kops cluster needs and moto lacks.

Usage: moto-for-kops.py ADDRESSES [moto_server's arguments]

ADDRESSES is a JSON file, read whenever a load balancer is created:
{"<its name>": {"dns_name": "...", "ips": ["...", ...]}}. An NLB gets one network interface in each
subnet, with the address that lies in that subnet.
"""

import ipaddress
import json
import sys

from moto.autoscaling.models import FakeAutoScalingGroup
from moto.elb.models import ELBBackend
from moto.elbv2 import models as elbv2
from moto.server import main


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
FakeAutoScalingGroup.capacity_reservation_specification = {"CapacityReservationPreference": "default"}

main(sys.argv[2:])
