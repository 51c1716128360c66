/* Both ends of WS-ReliableMessaging, with gSOAP's plugin:
 *
 *   reliable publish URL COUNT    sends the numbers below COUNT in a sequence
 *   reliable consume PORT COUNT   prints so many messages, and ends with its next sequence
 */

#include "soapH.h"
#include "wsaapi.h"
#include "wsrmapi.h"

#include "reliable.nsmap"

#define NOTIFY "http://docs.oasis-open.org/wsn/bw-2/NotificationConsumer/Notify"

#define MUST(call)                      \
    if ((call) != SOAP_OK) {            \
        soap_print_fault(soap, stderr); \
        return 1;                       \
    }

static int received;

/* Its second message goes to $NOWHERE at first, and the plugin then sends again all that it holds. */
static int publish(struct soap *soap, const char *broker, int count) {
    soap_wsrm_sequence_handle sequence;
    MUST(soap_wsrm_create(soap, broker, NULL, 600000, soap_wsa_rand_uuid(soap), &sequence));
    for (int i = 0; i < count; i++) {
        char text[16];
        snprintf(text, sizeof text, "%d", i);
        struct wsnt__HolderType holder = {{text}};
        struct _wsnt__Notify notify = {1, &holder};
        MUST(soap_wsrm_request_acks(soap, sequence, NULL, NOTIFY));
        MUST(soap_send___wsnt__Notify(soap, i == 1 ? getenv("NOWHERE") : broker, NOTIFY, &notify));
        MUST(soap_recv_empty_response(soap));
    }
    MUST(soap_wsrm_resend(soap, sequence, 0, 0));
    MUST(soap_wsrm_close(soap, sequence, soap_wsa_rand_uuid(soap)));
    int unacknowledged = 0;
#ifdef SOAP_WSRM_FAST_ALLOC
    for (int i = 0; i < count; i++) {
        unacknowledged += sequence->messages[i] != NULL;
    }
#else
    unacknowledged = sequence->messages != NULL;
#endif
    printf("unacknowledged %d\n", unacknowledged);
    MUST(soap_wsrm_terminate(soap, sequence, soap_wsa_rand_uuid(soap)));
    return 0;
}

static int consume(struct soap *soap, int port, int count) {
    soap->bind_flags = SO_REUSEADDR;
    if (!soap_valid_socket(soap_bind(soap, "127.0.0.1", port, 16))) {
        MUST(soap->error);
    }
    for (int over = 0; !over;) {
        if (!soap_valid_socket(soap_accept(soap))) {
            MUST(soap->error);
        }
        if (soap_serve(soap) != SOAP_OK && soap->error != SOAP_STOP) {
            soap_print_fault(soap, stderr);
        }
        over = received >= count && soap->action && strstr(soap->action, "/TerminateSequence");
        soap_end(soap);
    }
    return 0;
}

int __wsnt__Notify(struct soap *soap, struct _wsnt__Notify *notify) {
    if (soap_wsrm_check_send_empty_response(soap) != SOAP_OK) {
        return soap->error;
    }
    for (int i = 0; i < notify->count; i++, received++) {
        puts(notify->NotificationMessage[i].Message.t__m);
    }
    return SOAP_OK;
}

int SOAP_ENV__Fault(struct soap *soap, char *code, char *text, char *actor, struct SOAP_ENV__Detail *detail, struct SOAP_ENV__Code *code12,
                    struct SOAP_ENV__Reason *reason, char *node, char *role, struct SOAP_ENV__Detail *detail12) {
    (void)code, (void)text, (void)actor, (void)detail, (void)code12, (void)reason, (void)node, (void)role, (void)detail12;
    return soap_send_empty_response(soap, 202);
}

int main(int argc, char **argv) {
    if (argc != 4) {
        return 2;
    }
    struct soap *soap = soap_new();
    MUST(soap_register_plugin(soap, soap_wsa));
    MUST(soap_register_plugin(soap, soap_wsrm));
    return strcmp(argv[1], "publish") == 0 ? publish(soap, argv[2], atoi(argv[3])) : consume(soap, atoi(argv[2]), atoi(argv[3]));
}
