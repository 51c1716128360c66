package broker

// Access says who may use the client port.
type Access struct{}
