package broker

import "runtime/debug"

// Version returns the version of Belfry that the program was built with.
func Version() string {
	const module = "github.com/belfry-mq/belfry"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
