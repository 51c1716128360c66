package admin

// Health is what the status needs of the node.
type Health struct{}

func (a api) healthRoutes() []route { return nil }
