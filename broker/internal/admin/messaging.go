package admin

// Messaging is what publishing and following topics need of the node.
type Messaging struct{}

func (a api) messagingRoutes() []route { return nil }
