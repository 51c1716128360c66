package rig

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Metrics returns the lines of a node's /metrics, by their names and labels after "belfry_".
func (n *Node) Metrics(ctx context.Context) (map[string]float64, error) {
	response, err := n.get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", response.Request.URL, response.Status)
	}
	metrics, lines := map[string]float64{}, bufio.NewScanner(response.Body)
	for lines.Scan() {
		if line, ok := strings.CutPrefix(lines.Text(), "belfry_"); ok {
			space := strings.LastIndexByte(line, ' ')
			metrics[line[:max(0, space)]], _ = strconv.ParseFloat(line[space+1:], 64)
		}
	}
	return metrics, lines.Err()
}

// Metric returns one of them.
func (n *Node) Metric(ctx context.Context, name string) (float64, error) {
	metrics, err := n.Metrics(ctx)
	value, found := metrics[name]
	if err == nil && !found {
		err = fmt.Errorf("%s has no metric %s", n.Name, name)
	}
	return value, err
}

func (n *Node) get(ctx context.Context, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL+path, nil)
	if err != nil {
		return nil, err
	}
	return cmp.Or(n.client, http.DefaultClient).Do(request)
}
