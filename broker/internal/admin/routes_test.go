package admin

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gorilla/mux"
)

func TestTheRouterAndTheDocumentHaveTheSameRoutes(t *testing.T) {
	config, router := Config{Base: func(*http.Request) string { return "" }}, mux.NewRouter()
	Route(router, config)
	var served, described []string
	_ = router.Walk(func(r *mux.Route, _ *mux.Router, _ []*mux.Route) error {
		template, _ := r.GetPathTemplate()
		handlers, _ := r.GetHandler().(methods)
		for method := range handlers {
			served = append(served, strings.ToLower(method)+" "+template)
		}
		var match mux.RouteMatch
		if router.Match(httptest.NewRequest(http.MethodGet, template, nil), &match); match.Route != r {
			t.Errorf("%s is hidden by an earlier route", template)
		}
		return nil
	})
	doc, _ := api{config}.openAPI(nil)
	for path, operations := range doc.(object)["paths"].(map[string]object) {
		for method := range maps.Keys(operations) {
			described = append(described, method+" "+path)
		}
	}
	slices.Sort(served)
	if slices.Sort(described); !slices.Equal(served, described) || len(served) != len(api{config}.routes()) {
		t.Errorf("served: %q\ndescribed: %q", served, described)
	}
}

func TestEveryRouteIsExplained(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	parameter := regexp.MustCompile(`\{\w+\}`)
	for _, route := range (api{}).routes() {
		path := parameter.ReplaceAllStringFunc(route.path, func(name string) string { return strings.ToUpper(strings.Trim(name, "{}")) })
		_, below, _ := strings.Cut(path, "/ID")
		inManual := strings.Contains(string(manual), path+"`") || below != "" && strings.Contains(string(manual), "…/ID"+below+"`")
		if route.about == "" || route.gives == nil || !inManual {
			t.Errorf("%s %s lacks about or gives, or a line in docs/api.md", route.method, path)
		}
	}
}
