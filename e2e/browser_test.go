//go:build browser

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/internal/store/redistest"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/postgres"
)

// layout is a way to run the gateway that the console must work on.
type layout string

const (
	oneGateway layout = "single"
	// prefixedReplicas are two replicas on Redis and PostgreSQL, behind a proxy that removes a path prefix.
	prefixedReplicas layout = "replicas"
)

// onEachLayout runs a test once for each layout. Much of a scenario is waiting, so they run beside each other.
func onEachLayout(t *testing.T, test func(*testing.T, layout)) {
	t.Helper()
	t.Parallel()
	for _, on := range []layout{oneGateway, prefixedReplicas} {
		t.Run(string(on), func(t *testing.T) {
			t.Parallel()
			test(t, on)
		})
	}
}

// console is a running gateway, or several. Its origin includes any path prefix.
type console struct {
	gateway
	layout layout
	// replicas has the origin of each process, without the proxy.
	replicas []string
}

// serve runs a config, and returns once no server is starting. The config must have consoleAdminKey as its
// admin key, and leave data_dir, public_url, secret, redis and history to the layout.
func (on layout) serve(t *testing.T, config string) console {
	t.Helper()
	c := console{gateway: gateway{key: consoleTenantKey}, layout: on}
	if on == oneGateway {
		c.origin = serveConfig(t, fmt.Sprintf("%s\ndata_dir: %q\n", config, t.TempDir()))
		c.replicas = []string{c.origin}
		return c
	}
	const prefix = "/tools"
	front := httptest.NewUnstartedServer(nil)
	c.origin = "http://" + front.Listener.Addr().String() + prefix
	config += fmt.Sprintf("\npublic_url: %s\nsecret: %s\ndrain_delay: 0s\nredis: %s\nhistory: {url: %q}\n",
		c.origin, newKey(), redistest.Start(t).Config().URL, postgres.Start(t).NewDatabase(t))
	for range 2 {
		c.replicas = append(c.replicas, serveConfig(t, fmt.Sprintf("%sdata_dir: %q\n", config, t.TempDir())))
	}
	front.Config.Handler = http.StripPrefix(prefix, inTurn(t, c.replicas))
	front.Start()
	t.Cleanup(front.Close)
	return c
}

func serveConfig(t *testing.T, config string) (origin string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "gateway.yaml")
	writeFile(t, path, config)
	cmd := command(t, built(t, "gateway"), "serve", "--config", path, "--listen", "127.0.0.1:0")
	origin = strings.TrimSuffix(listening(t, cmd), "/mcp")
	eventually(t, "the servers to be read", func() bool {
		return !strings.Contains(string(operateAt(t, origin, "servers_status", "{}").JSON), `"starting"`)
	})
	return origin
}

// inTurn sends each request to the next origin.
func inTurn(t *testing.T, origins []string) http.Handler {
	t.Helper()
	var proxies []http.Handler
	for _, origin := range origins {
		target, err := url.Parse(origin)
		check(t, err)
		proxies = append(proxies, httputil.NewSingleHostReverseProxy(target))
	}
	var turn atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxies[int(turn.Add(1))%len(proxies)].ServeHTTP(w, r)
	})
}

// operateAt runs an operation as the full admin. It must succeed.
func operateAt(t *testing.T, origin, operation, input string) kit.Reply {
	t.Helper()
	return kit.Post(t, origin+"/admin/api/"+operation, input, "X-API-Key", consoleAdminKey).HasStatus(200)
}

// browse runs node/console/SCENARIO.ts. The scenario finds the members of more in its world.
// With CONSOLE_SCREENSHOTS set to a folder, it saves its pictures there.
func (c console) browse(t *testing.T, scenario string, more ...object) {
	t.Helper()
	world := object{
		"origin": c.origin, "replicas": c.replicas, "layout": c.layout, "browser": sharedBrowser(t),
		"adminKey": consoleAdminKey, "tenantKey": c.key, "markup": markup,
		"screenshots": os.Getenv("CONSOLE_SCREENSHOTS"),
	}
	for _, members := range more {
		maps.Copy(world, members)
	}
	_, err := os.ReadDir("node/console") // for the test cache, as in trackSources
	check(t, err)
	printed, err := output(t, command(t, node(t, "console/"+scenario+".ts", string(encode(t, world)))...))
	if printed != "" {
		t.Log(printed)
	}
	check(t, err)
}

var browser struct {
	sync.Mutex
	address string
	// input stays open until the tests' process ends, and the browser ends with it.
	input io.Closer
}

// sharedBrowser returns the address of a Chromium that is started once for all tests.
// It is the headless shell, since the full browser also draws a window of its own for each scenario.
func sharedBrowser(t *testing.T) string {
	t.Helper()
	argv := node(t, "console/chromium.ts", tool(t, "chromium-headless-shell", `run "scripts/setup.sh browser"`))
	browser.Lock()
	defer browser.Unlock()
	if browser.address != "" {
		return browser.address
	}
	cmd := exec.CommandContext(context.Background(), argv[0], argv[1:]...)
	input, err := cmd.StdinPipe()
	check(t, err)
	printed, err := cmd.StdoutPipe()
	check(t, err)
	cmd.Stderr = cmd.Stdout
	check(t, cmd.Start())
	lines := bufio.NewReader(printed)
	address, err := lines.ReadString('\n')
	if err != nil || !strings.HasPrefix(address, "ws://") {
		rest, _ := io.ReadAll(lines)
		t.Fatalf("Chromium did not start: %s%s", address, rest)
	}
	browser.address, browser.input = strings.TrimSpace(address), input
	return browser.address
}
