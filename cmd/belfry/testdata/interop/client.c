/* Drives a broker with gSOAP. Its argument is the URL of the NotificationBroker. */

#include "soapH.h"

#include "NotificationBrokerBinding.nsmap"

#define DIALECT "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete"

static struct soap *soap;

#define MUST(call)                      \
    if ((call) != SOAP_OK) {            \
        soap_print_fault(soap, stderr); \
        return 1;                       \
    }

int main(int argc, char **argv) {
    if (argc != 2) {
        return 2;
    }
    const char *broker = argv[1];
    soap = soap_new1(SOAP_C_UTFSTRING);

    struct _wsnt__CreatePullPoint create = {0};
    struct _wsnt__CreatePullPointResponse created = {0};
    MUST(soap_call___ns1__CreatePullPoint(soap, broker, NULL, &create, &created));

    char *expression = "<wsnt:TopicExpression Dialect=\"" DIALECT "\">interop/c</wsnt:TopicExpression>";
    struct wsnt__FilterType filter = {.__size = 1, .__any = &expression};
    struct _wsnt__Subscribe subscribe = {.ConsumerReference = created.PullPoint, .Filter = &filter, .InitialTerminationTime = "PT10M"};
    struct _wsnt__SubscribeResponse subscribed = {0};
    MUST(soap_call___ns1__Subscribe(soap, broker, NULL, &subscribe, &subscribed));
    printf("subscribed for %ld\n", (long)(*subscribed.TerminationTime - *subscribed.CurrentTime));

    struct wsnt__TopicExpressionType topic = {.Dialect = DIALECT, .__mixed = "interop/c"};
    struct wsnt__NotificationMessageHolderType message = {.Topic = &topic, .Message = {"<greeting xmlns=\"urn:interop\">héllo</greeting>"}};
    struct _wsnt__Notify notify = {.__sizeNotificationMessage = 1, .NotificationMessage = &message};
    MUST(soap_send___ns1__Notify(soap, broker, NULL, &notify));
    MUST(soap_recv_empty_response(soap));

    struct _wsnt__GetMessages get = {.MaximumNumber = "10"};
    struct _wsnt__GetMessagesResponse got = {0};
    MUST(soap_call___ns1__GetMessages(soap, created.PullPoint->Address, NULL, &get, &got));
    for (int i = 0; i < got.__sizeNotificationMessage; i++) {
        const char *text = strchr(got.NotificationMessage[i].Message.__any, '>') + 1;
        printf("pulled %.*s\n", (int)strcspn(text, "<"), text);
    }

    const char *manager = subscribed.SubscriptionReference->Address;
    struct _wsnt__Renew renew = {.TerminationTime = "PT1H"};
    struct _wsnt__RenewResponse renewed = {0};
    MUST(soap_call___ns1__Renew(soap, manager, NULL, &renew, &renewed));
    printf("renewed for %ld\n", (long)(*renewed.TerminationTime - *renewed.CurrentTime));

    struct _wsnt__Unsubscribe unsubscribe = {0};
    struct _wsnt__UnsubscribeResponse unsubscribed = {0};
    MUST(soap_call___ns1__Unsubscribe(soap, manager, NULL, &unsubscribe, &unsubscribed));
    if (soap_call___ns1__Renew(soap, manager, NULL, &renew, &renewed) != SOAP_OK && soap->fault != NULL) {
        struct SOAP_ENV__Detail *detail = soap->version == 2 ? soap->fault->SOAP_ENV__Detail : soap->fault->detail;
        if (detail != NULL && detail->wsrfr__ResourceUnknownFault != NULL) {
            puts("fault ResourceUnknownFault");
        }
    }
    return 0;
}
