package broker

import "runtime/debug"

// release is set by the linker, for "make dist" and the Dockerfile.
var release string

// Version returns the version of Belfry that the program was built with.
func Version() string {
	if release != "" {
		return release
	}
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
