"""Drives a broker with zeep. Arguments: the URL of its WSDL, and 1.1 or 1.2."""

import sys

import zeep
from lxml import etree

WSNT = "{http://docs.oasis-open.org/wsn/b-2}"
DIALECT = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete"

wsdl, version = sys.argv[1:]
suffix = "12" if version == "1.2" else ""
client = zeep.Client(wsdl)


def port(name):
    return client.bind(name + "Service", name + "Port" + suffix)


def at(name, reference):
    binding = "{http://cxf.apache.org/wsn/jaxws}" + name + "Binding" + suffix
    return client.create_service(binding, reference.Address)


def subscribe(consumer, topic):
    expression = etree.Element(WSNT + "TopicExpression", Dialect=DIALECT)
    expression.text = topic
    return broker.Subscribe(
        ConsumerReference={"Address": consumer.Address},
        Filter={"_value_1": [expression]},
        InitialTerminationTime="PT10M",
    )


broker = port("NotificationBroker")
pull_point = port("CreatePullPoint").CreatePullPoint().PullPoint
subscribed = subscribe(pull_point, "interop/zeep")
print("subscribed for", int((subscribed.TerminationTime - subscribed.CurrentTime).total_seconds()))

payload = etree.Element("{urn:interop}greeting")
payload.text = "héllo"
topic = {"Dialect": DIALECT, "_value_1": zeep.xsd.AnyObject(zeep.xsd.String(), "interop/zeep")}
broker.Notify(NotificationMessage=[{"Topic": topic, "Message": {"_value_1": payload}}])
for message in at("PullPoint", pull_point).GetMessages(MaximumNumber=10).NotificationMessage:
    print("pulled", message.Message._value_1.text)

manager = at("PausableSubscriptionManager", subscribed.SubscriptionReference)
renewed = manager.Renew(TerminationTime="PT1H")
print("renewed for", int((renewed.TerminationTime - renewed.CurrentTime).total_seconds()))
manager.Unsubscribe()
try:
    manager.Renew(TerminationTime="PT1H")
except zeep.exceptions.Fault as fault:
    print("fault", etree.QName(fault.detail[0]).localname)
