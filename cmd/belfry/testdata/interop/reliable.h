// As much of WS-Notification as a reliable publisher and consumer need, for soapcpp2.

#import "wsrm.h"

//gsoap wsnt schema namespace: http://docs.oasis-open.org/wsn/b-2
//gsoap wsnt schema elementForm: qualified
//gsoap t schema namespace: urn:t
//gsoap t schema elementForm: qualified

struct wsnt__MessageType {
    char *t__m;
};

struct wsnt__HolderType {
    struct wsnt__MessageType Message;
};

struct _wsnt__Notify {
    $int count;
    struct wsnt__HolderType *NotificationMessage;
};

//gsoap wsnt service name: reliable
//gsoap wsnt service method-header-part: Notify wsa5__MessageID
//gsoap wsnt service method-header-part: Notify wsa5__To
//gsoap wsnt service method-header-part: Notify wsa5__Action
//gsoap wsnt service method-header-part: Notify wsrm__Sequence
//gsoap wsnt service method-header-part: Notify wsrm__AckRequested
//gsoap wsnt service method-action: Notify http://docs.oasis-open.org/wsn/bw-2/NotificationConsumer/Notify
int __wsnt__Notify(struct _wsnt__Notify *wsnt__Notify, void);
