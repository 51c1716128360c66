package admin

func (a api) statsRoutes() []route { return nil }
