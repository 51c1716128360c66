package admin

// Backup is what backups need of the node.
type Backup struct{}

func (a api) backupRoutes() []route { return nil }
