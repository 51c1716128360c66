package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/wsn/schematest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

const alertRules = "../../docs/alerts.yml"

// endingCertificate writes one for loopback that has an hour of its 90 days left.
func endingCertificate(t *testing.T) (certificateFile, keyFile string, client *http.Client) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().AddDate(0, 0, -90), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	signed, roots := must(x509.CreateCertificate(rand.Reader, template, template, public, private)), x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(signed)))
	save := func(kind string, der []byte) string {
		return write(t, filepath.Join(t.TempDir(), "pem"), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return save("CERTIFICATE", signed), save("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private))),
		&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

// scrapedLabels returns the names of the labels of each metric in a scrape.
func scrapedLabels(text string) map[string][]string {
	labels := map[string][]string{}
	for _, sample := range regexp.MustCompile(`(?m)^(\w+)(\{.*\})? `).FindAllStringSubmatch(text, -1) {
		labels[sample[1]] = append([]string{"job", "instance"}, groupsOf(`(\w+)="`, sample[2])...)
	}
	return labels
}

func groupsOf(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

func TestAlertsNameRealMetrics(t *testing.T) {
	t.Parallel()
	certificate, key, client := endingCertificate(t)
	c := newCluster(t, "--placement", "isolated,nowhere=spread")
	first := c.add("--cluster", "east")
	secure := c.plan("--cluster", "west", "--tls-cert", certificate, "--tls-key", key)
	secure.begin().says(`msg"?[=:]"?ready`)
	first.awaitProblem("certificate-ending", "the certificate of n2 for clients ends in 59m")
	first.awaitProblem("topology", "nowhere")
	var scrape string
	waittest.For(t, "the head to measure", func() bool {
		response := must(client.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+secure.address+"/metrics", nil))))
		defer response.Body.Close()
		scrape = string(must(io.ReadAll(response.Body)))
		return strings.Contains(scrape, "cluster_reachable")
	})
	first.deploy(withSLA(processOf("p", waitsForEver, ""), "goal: load under 1"))
	_, ofProcess := first.request(http.MethodGet, "/metrics", "")
	labels := scrapedLabels(scrape + ofProcess + "up 1\n")

	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Summary string }
			}
		}
	}
	if err := yaml.Unmarshal(must(os.ReadFile(alertRules)), &file); err != nil || len(file.Groups[0].Rules) == 0 {
		t.Fatal("no rules:", err)
	}
	for _, rule := range file.Groups[0].Rules {
		metrics, used := namesIn(rule.Expr)
		if used = append(used, groupsOf(`\$labels\.(\w+)`, rule.Annotations.Summary)...); len(metrics) == 0 {
			t.Errorf("%s names no metric", rule.Alert)
		}
		for _, metric := range metrics {
			if labels[metric] == nil || slices.ContainsFunc(used, func(label string) bool { return !slices.Contains(labels[metric], label) }) {
				t.Errorf("%s uses %s with the labels %v, and the broker's has %v", rule.Alert, metric, used, labels[metric])
			}
		}
	}
}

// namesIn takes each word of an expression for a metric, unless it is known to be something else.
func namesIn(expression string) (metrics, labels []string) {
	lists := regexp.MustCompile(`\bby \([^)]*\)|\{[^}]*\}`)
	for _, list := range lists.FindAllString(expression, -1) {
		labels = append(labels, groupsOf(`[({,] *(\w+)`, list)...)
	}
	rest := regexp.MustCompile(`\w+ *\(|\[\w+\]|\b(or|and|unless)\b`).ReplaceAllString(lists.ReplaceAllString(expression, ""), "")
	return groupsOf(`\b([a-z_]\w*)`, rest), labels
}

func TestAlertsFire(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("promtool"); err != nil {
		schematest.Missing(t, err)
	}
	for _, args := range [][]string{{"check", "rules", alertRules}, {"test", "rules", "testdata/alerts_test.yml"}} {
		if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, out)
		}
	}
}
