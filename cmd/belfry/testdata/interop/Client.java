import java.net.URL;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import javax.jws.WebService;
import javax.xml.datatype.XMLGregorianCalendar;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.ws.BindingProvider;
import javax.xml.ws.Endpoint;
import javax.xml.ws.soap.SOAPBinding;
import javax.xml.ws.wsaddressing.W3CEndpointReference;
import javax.xml.ws.wsaddressing.W3CEndpointReferenceBuilder;
import org.apache.cxf.wsn.jaxws.CreatePullPointService;
import org.apache.cxf.wsn.jaxws.NotificationBroker;
import org.apache.cxf.wsn.jaxws.NotificationBrokerService;
import org.apache.cxf.wsn.jaxws.NotificationConsumer;
import org.apache.cxf.wsn.jaxws.PausableSubscriptionManagerService;
import org.apache.cxf.wsn.jaxws.PullPointService;
import org.apache.cxf.wsn.jaxws.ResourceUnknownFault;
import org.oasis_open.docs.wsn.b_2.*;
import org.w3c.dom.Element;

/** Drives a broker with JAX-WS. Arguments: the URL of its WSDL, 1.1 or 1.2, and a URL to listen at. */
public class Client {
    @WebService(targetNamespace = "urn:interop", endpointInterface = "org.apache.cxf.wsn.jaxws.NotificationConsumer")
    public static class Consumer implements NotificationConsumer {
        final BlockingQueue<NotificationMessageHolderType> received = new ArrayBlockingQueue<>(10);

        @Override
        public void notify(Notify notify) {
            received.addAll(notify.getNotificationMessage());
        }
    }

    static TopicExpressionType topic() {
        var topic = new TopicExpressionType();
        topic.setDialect("http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete");
        topic.getContent().add("interop/java");
        return topic;
    }

    static SubscribeResponse subscribe(NotificationBroker broker, W3CEndpointReference consumer) throws Exception {
        var factory = new ObjectFactory();
        var request = new Subscribe();
        request.setConsumerReference(consumer);
        request.setFilter(new FilterType());
        request.getFilter().getAny().add(factory.createTopicExpression(topic()));
        request.setInitialTerminationTime(factory.createSubscribeInitialTerminationTime("PT10M"));
        return broker.subscribe(request);
    }

    static <T> T at(T port, W3CEndpointReference reference) {
        String address = reference.toString().replaceAll("(?s).*?Address>([^<]*)<.*", "$1");
        ((BindingProvider) port).getRequestContext().put(BindingProvider.ENDPOINT_ADDRESS_PROPERTY, address);
        return port;
    }

    static long seconds(XMLGregorianCalendar from, XMLGregorianCalendar to) {
        return (to.toGregorianCalendar().getTimeInMillis() - from.toGregorianCalendar().getTimeInMillis()) / 1000;
    }

    static String text(NotificationMessageHolderType message) {
        return ((Element) message.getMessage().getAny()).getTextContent();
    }

    public static void main(String[] args) throws Exception {
        URL wsdl = java.net.URI.create(args[0]).toURL();
        boolean v12 = args[1].equals("1.2");
        var brokers = new NotificationBrokerService(wsdl);
        var factories = new CreatePullPointService(wsdl);
        var pullPoints = new PullPointService(wsdl);
        var managers = new PausableSubscriptionManagerService(wsdl);
        var broker = v12 ? brokers.getNotificationBrokerPort12() : brokers.getNotificationBrokerPort();
        var factory = v12 ? factories.getCreatePullPointPort12() : factories.getCreatePullPointPort();

        var pullPoint = factory.createPullPoint(new CreatePullPoint()).getPullPoint();
        var subscribed = subscribe(broker, pullPoint);
        System.out.println("subscribed for " + seconds(subscribed.getCurrentTime(), subscribed.getTerminationTime().getValue()));

        var consumer = new Consumer();
        var endpoint = Endpoint.create(v12 ? SOAPBinding.SOAP12HTTP_BINDING : SOAPBinding.SOAP11HTTP_BINDING, consumer);
        endpoint.publish(args[2]);
        subscribe(broker, new W3CEndpointReferenceBuilder().address(args[2]).build());

        Element payload = DocumentBuilderFactory.newInstance().newDocumentBuilder().newDocument().createElementNS("urn:interop", "greeting");
        payload.setTextContent("h\u00e9llo");
        var message = new NotificationMessageHolderType();
        message.setTopic(topic());
        message.setMessage(new NotificationMessageHolderType.Message());
        message.getMessage().setAny(payload);
        var notify = new Notify();
        notify.getNotificationMessage().add(message);
        broker.notify(notify);

        var puller = at(v12 ? pullPoints.getPullPointPort12() : pullPoints.getPullPointPort(), pullPoint);
        for (var pulled : puller.getMessages(new GetMessages()).getNotificationMessage()) {
            System.out.println("pulled " + text(pulled));
        }

        var manager = at(v12 ? managers.getPausableSubscriptionManagerPort12() : managers.getPausableSubscriptionManagerPort(),
                subscribed.getSubscriptionReference());
        var renew = new Renew();
        renew.setTerminationTime("PT1H");
        var renewed = manager.renew(renew);
        System.out.println("renewed for " + seconds(renewed.getCurrentTime(), renewed.getTerminationTime()));
        manager.unsubscribe(new Unsubscribe());
        try {
            manager.renew(renew);
        } catch (ResourceUnknownFault fault) {
            System.out.println("fault " + fault.getClass().getSimpleName());
        }

        var pushed = consumer.received.take();
        System.out.println("pushed " + text(pushed) + " on " + pushed.getTopic().getContent().get(0));
        System.exit(0);
    }
}
