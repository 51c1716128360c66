package broker

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/contracttest"
)

func startInMemory(t *testing.T) *Broker {
	b, err := Start(Config{Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)}, Env{Disk: store.Disk{FS: vfs.NewMem()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	return b
}

// pathsOutsideTheAPI leaves out the console's files too.
func pathsOutsideTheAPI(b *Broker) (paths []string) {
	b.metrics.registerer = prometheus.NewRegistry() // for a second router
	_ = b.router().Walk(func(route *mux.Route, _ *mux.Router, _ []*mux.Route) error {
		if path, _ := route.GetPathTemplate(); !strings.HasPrefix(path, "/api/v1") && !strings.HasPrefix(path, "/console/") {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func TestContractOfMetrics(t *testing.T) {
	ofLibrary := prometheus.NewRegistry() // whose names follow Go and the system
	prometheus.WrapRegistererWithPrefix("belfry_", ofLibrary).MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	theirs, registry := describe(ofLibrary), startInMemory(t).metrics.registry
	ours := slices.DeleteFunc(describe(registry), func(metric string) bool { return slices.Contains(theirs, metric) })
	contracttest.Check(t, "metrics", ours)

	// A collector that describes nothing would slip past the record.
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		if !slices.ContainsFunc(slices.Concat(ours, theirs), func(metric string) bool { return strings.HasPrefix(metric, family.GetName()+"{") }) {
			t.Errorf("%s is not described", family.GetName())
		}
	}
}

// describe returns each name with its labels. A description shows those only as text.
func describe(registry *prometheus.Registry) (metrics []string) {
	descriptions, parts := make(chan *prometheus.Desc), regexp.MustCompile(`^Desc\{fqName: "(\w+)".*variableLabels: (\{.*\})\}$`)
	go func() {
		registry.Describe(descriptions)
		close(descriptions)
	}()
	for d := range descriptions {
		metrics = append(metrics, parts.ReplaceAllString(d.String(), "$1$2"))
	}
	return metrics
}

// schema is the part of JSON Schema that the API's description uses.
type schema struct {
	Ref                         string `json:"$ref"`
	Type, Format                string
	Items, AdditionalProperties *schema
	AllOf, OneOf                []*schema
	Properties                  map[string]*schema
	Required                    []string
}

// facts returns a line for the value at some place, and for each of its parts.
func (s *schema) facts(at string) (lines []string) {
	switch {
	case s.Ref != "":
		return []string{at + " " + path.Base(s.Ref)}
	case s.Items != nil:
		return s.Items.facts(at + "[]")
	case s.AdditionalProperties != nil:
		return s.AdditionalProperties.facts(at + "{}")
	}
	for _, part := range slices.Concat(s.AllOf, s.OneOf) {
		lines = append(lines, part.facts(at)...)
	}
	for name, field := range s.Properties {
		if !slices.Contains(s.Required, name) {
			name += "?"
		}
		lines = append(lines, field.facts(at+"."+name)...)
	}
	if lines == nil {
		return []string{strings.Join(strings.Fields(at+" "+s.Type+" "+s.Format), " ")}
	}
	return lines
}

type content struct {
	Content map[string]struct{ Schema *schema }
}

func (c content) facts(at string) (lines []string) {
	for media, body := range c.Content {
		lines = append(lines, body.Schema.facts(at+" "+strings.TrimPrefix(media, "application/"))...)
	}
	return lines
}

func TestContractOfRoutes(t *testing.T) {
	b := startInMemory(t)
	var api struct {
		Paths map[string]map[string]struct {
			Role       string `json:"x-belfry-role"`
			Parameters []struct {
				Name, In string
				Required bool
				Schema   *schema
			}
			RequestBody content
			Responses   map[string]content
		}
		Components struct{ Schemas map[string]*schema }
	}
	response, err := http.Get(b.URL() + "/api/v1/openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&api); err != nil {
		t.Fatal(err)
	}

	routes, documents := pathsOutsideTheAPI(b), []string(nil)
	for route, operations := range api.Paths {
		for method, o := range operations {
			at := route + " " + strings.ToUpper(method)
			routes = slices.Concat(routes, o.RequestBody.facts(at+" takes"), o.Responses["2XX"].facts(at+" gives"))
			var needed []string // in one line, since one more would break every caller
			for _, p := range o.Parameters {
				if p.In == "query" {
					routes = append(routes, p.Schema.facts(at+" query "+p.Name)...)
				}
				if p.In == "query" && p.Required {
					needed = append(needed, p.Name)
				}
			}
			if body := o.RequestBody.Content["application/json"].Schema; body != nil {
				needed = append(needed, cmp.Or(api.Components.Schemas[path.Base(body.Ref)], body).Required...)
			}
			routes = append(routes, strings.Join(append([]string{at, "by", o.Role + ", needs:"}, needed...), " "))
		}
	}
	for name, s := range api.Components.Schemas {
		documents = append(documents, s.facts(name)...)
	}
	contracttest.Check(t, "routes", routes)
	contracttest.Check(t, "documents", documents)
}
