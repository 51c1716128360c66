// Floors checks that each package imports only from below. "make lint" runs it
// on the output of "go list": a package's path and then its imports, on each line.
package main

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"
)

const module = "github.com/belfry-mq/belfry/"

// floors has the floor of each top-level folder.
var floors = map[string]int{"wsn": 1, "docs": 1, "routing": 2, "pde": 2, "store": 2, "sdk": 2, "cluster": 3, "broker": 4, "cmd": 5}

// The rooms of broker/internal, by how high they stand.
const (
	core = iota + 1
	feature
	front
)

var rooms = map[string]int{
	"home": core, "shard": core, "access": core, "outbound": core, "settings": core, "exchange": core, "losses": core, "signal": core, "turns": core,
	"push": feature, "link": feature, "relay": feature, "source": feature, "reliable": feature, "service": feature, "agent": feature, "placement": feature,
	"health": feature, "replay": feature, "cloudevents": feature, "demand": feature, "producer": feature,
	"soapapi": front, "admin": front, "console": front,
}

// strangers lists, for a folder, how the imports begin that it must do without.
var strangers = map[string][]string{
	"cluster": {module + "wsn/soap", module + "sdk"},
	"store":   {module + "wsn/soap", module + "wsn/xml"},
	"routing": {"net", "os"},
	"pde":     {"net", "os"},
	"sdk":     serverLibraries,
	"wsn":     serverLibraries,
}

var serverLibraries = []string{"github.com/cockroachdb", "github.com/hashicorp", "github.com/prometheus", "github.com/gorilla", "google.golang.org"}

func main() {
	packages, failed := 0, false
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); packages++ {
		fields := strings.Fields(lines.Text())
		for _, problem := range check(strings.TrimPrefix(fields[0], module), fields[1:]) {
			fmt.Fprintf(os.Stderr, "%s %s\n", fields[0], problem)
			failed = true
		}
	}
	if failed || packages == 0 {
		os.Exit(1)
	}
}

func check(path string, imports []string) (problems []string) {
	folder, room := locate(path)
	if floors[folder] == 0 || room != "" && rooms[room] == 0 {
		return []string{"has no place in the house: see docs/architecture.md"}
	}
	for _, imported := range imports {
		ours, inside := strings.CutPrefix(imported, module)
		toFolder, toRoom := locate(ours)
		switch {
		case slices.ContainsFunc(strangers[folder], func(s string) bool { return imported == s || strings.HasPrefix(imported, s+"/") }):
			problems = append(problems, "must do without "+imported)
		case !inside:
		case toFolder != folder && floors[toFolder] >= floors[folder], room != "" && (ours == "broker" || rooms[toRoom] > rooms[room]):
			problems = append(problems, "imports "+ours+", which is not below it")
		}
	}
	return problems
}

func locate(path string) (folder, room string) {
	folder, _, _ = strings.Cut(path, "/")
	if rest, ok := strings.CutPrefix(path, "broker/internal/"); ok {
		room, _, _ = strings.Cut(rest, "/")
	}
	return folder, room
}
