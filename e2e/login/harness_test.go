//go:build browser

package login_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/internal/store/redistest"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/program"
)

const (
	scripts       = "../node/login"
	scenarioLimit = 5 * time.Minute
)

// world is what a scenario is told.
type world struct {
	Gateway  string   `json:"gateway"`
	Replicas []string `json:"replicas"`
	Provider string   `json:"provider"`
	Chromium string   `json:"chromium"`
	Python   string   `json:"python"`

	t     *testing.T
	front *httptest.Server
	// secret is the gateway's, at the provider.
	secret string
}

// newWorld chooses the gateway's URL, and starts an oidc-provider.
func newWorld(t *testing.T) *world { return newWorldAt(t, (*world).startProvider) }

func newWorldAt(t *testing.T, startProvider func(*world) string) *world {
	t.Parallel()
	w := &world{t: t, secret: "the gateway's secret", front: httptest.NewUnstartedServer(nil), Chromium: program.Find(t, "chromium-headless-shell", "run scripts/setup.sh browser")}
	t.Cleanup(w.front.Close)
	w.Gateway = "http://" + w.front.Listener.Addr().String()
	w.Provider = startProvider(w)
	return w
}

// startProvider returns the issuer of a new oidc-provider.
func (w *world) startProvider() string {
	cmd, output := node(w.t, "provider.ts", w.Gateway)
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { _ = cmd.Wait() }) // it ends by our signal
	var found []string
	kit.Eventually(w.t, "the provider listens", func() bool {
		found = regexp.MustCompile(`listening at (\S+)\n`).FindStringSubmatch(output.String())
		return found != nil
	})
	return found[1]
}

// startReplicas takes the configuration's servers and tenants. The gateway's URL sends each request to the next replica.
func (w *world) startReplicas(rest string) {
	redis := redistest.Start(w.t)
	var targets []*url.URL
	for range 2 {
		g := kit.Start(w.t, `
public_url: %s
redis: %s
secret: the-secret-of-both-replicas
drain_delay: 0s
admin: {access: read}
auth:
  login: {issuer: %q, client_id: gateway, client_secret: %q, tenant_claim: org, admin: {read: ann}}
%s`, w.Gateway, redis.Config().URL, w.Provider, w.secret, rest)
		target, _ := url.Parse(g.Origin)
		targets, w.Replicas = append(targets, target), append(w.Replicas, g.Origin)
	}
	var turn atomic.Int32
	w.front.Config = &http.Server{Handler: &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(targets[int(turn.Add(1))%len(targets)])
		r.Out.Host = r.In.Host
	}}}
	w.front.Start()
}

func (w *world) scenario(script string) *exec.Cmd {
	told, _ := json.Marshal(w)
	cmd, _ := node(w.t, script, string(told))
	return cmd
}

func (w *world) run(script string) {
	if err := w.scenario(script).Run(); err != nil {
		w.t.Fatal(err)
	}
}

// node prepares a script that cannot outlive the test. A failed test shows its output.
func node(t *testing.T, script, argument string) (*exec.Cmd, *kit.Log) {
	// Go's test cache knows only the files that a test opens.
	if _, err := os.ReadDir(scripts); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), scenarioLimit)
	cmd, output := exec.CommandContext(ctx, program.Find(t, "node", "run the tests through make, which sets it up"), filepath.Join(scripts, script), argument), new(kit.Log)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // which lets it close its browser
	t.Cleanup(func() {
		if cancel(); t.Failed() {
			t.Logf("%s:\n%s", script, output)
		}
	})
	return cmd, output
}
