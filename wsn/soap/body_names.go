package soap

// Operation implements Body.
func (*Notify) Operation() string { return "Notify" }

// Operation implements Body.
func (*Subscribe) Operation() string { return "Subscribe" }

// Operation implements Body.
func (*SubscribeResponse) Operation() string { return "SubscribeResponse" }

// Operation implements Body.
func (*Renew) Operation() string { return "Renew" }

// Operation implements Body.
func (*RenewResponse) Operation() string { return "RenewResponse" }

// Operation implements Body.
func (*Unsubscribe) Operation() string { return "Unsubscribe" }

// Operation implements Body.
func (*UnsubscribeResponse) Operation() string { return "UnsubscribeResponse" }

// Operation implements Body.
func (*PauseSubscription) Operation() string { return "PauseSubscription" }

// Operation implements Body.
func (*PauseSubscriptionResponse) Operation() string { return "PauseSubscriptionResponse" }

// Operation implements Body.
func (*ResumeSubscription) Operation() string { return "ResumeSubscription" }

// Operation implements Body.
func (*ResumeSubscriptionResponse) Operation() string { return "ResumeSubscriptionResponse" }

// Operation implements Body.
func (*GetCurrentMessage) Operation() string { return "GetCurrentMessage" }

// Operation implements Body.
func (*GetCurrentMessageResponse) Operation() string { return "GetCurrentMessageResponse" }

// Operation implements Body.
func (*CreatePullPoint) Operation() string { return "CreatePullPoint" }

// Operation implements Body.
func (*CreatePullPointResponse) Operation() string { return "CreatePullPointResponse" }

// Operation implements Body.
func (*GetMessages) Operation() string { return "GetMessages" }

// Operation implements Body.
func (*GetMessagesResponse) Operation() string { return "GetMessagesResponse" }

// Operation implements Body.
func (*DestroyPullPoint) Operation() string { return "DestroyPullPoint" }

// Operation implements Body.
func (*DestroyPullPointResponse) Operation() string { return "DestroyPullPointResponse" }

// Operation implements Body.
func (*Fault) Operation() string { return "Fault" }

// Operation returns the local name of the element that was read.
func (r *Raw) Operation() string { return r.Name.Local }

// Operation implements Body.
func (*RegisterPublisher) Operation() string { return "RegisterPublisher" }

// Operation implements Body.
func (*RegisterPublisherResponse) Operation() string { return "RegisterPublisherResponse" }

// Operation implements Body.
func (*SetTerminationTime) Operation() string { return "SetTerminationTime" }

// Operation implements Body.
func (*SetTerminationTimeResponse) Operation() string { return "SetTerminationTimeResponse" }

// Operation implements Body.
func (*DestroyRegistration) Operation() string { return "DestroyRegistration" }

// Operation implements Body.
func (*DestroyRegistrationResponse) Operation() string { return "DestroyRegistrationResponse" }

// Operation implements Body.
func (*Destroy) Operation() string { return "Destroy" }

// Operation implements Body.
func (*DestroyResponse) Operation() string { return "DestroyResponse" }

// Operation implements Body.
func (g *GetProperties) Operation() string { return g.operation }

// Operation implements Body.
func (p *PropertiesResponse) Operation() string { return p.operation }
