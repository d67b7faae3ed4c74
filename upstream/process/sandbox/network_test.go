//go:build linux

package sandbox_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/selfsigned"
	"github.com/mcpgateway/mcp-gateway/upstream/process/confine"
	"github.com/mcpgateway/mcp-gateway/upstream/process/egress"
	"github.com/mcpgateway/mcp-gateway/upstream/process/sandbox"
)

func listen(t *testing.T, network, address string) net.Addr {
	listener, err := net.Listen(network, address)
	check.OK(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr()
}

func portOf(address net.Addr) int { return address.(*net.TCPAddr).Port }

func avoid(store string, server *config.Server) func(netip.AddrPort) bool {
	var own egress.Services
	own.AddStore([]string{store})
	return egress.Avoid(func() egress.Services { return own }, egress.NamedBy(server))
}

func TestPortOfTheGatewaysStoreIsRefusedOnAnyHostThatTheConfigDoesNotName(t *testing.T) {
	s := newSite(t, confine.Detect())
	replica := listen(t, "tcp", "127.0.0.1:0")
	store := fmt.Sprint("192.0.2.1:", portOf(replica)) // it is compared, and never dialed
	s.host.MayConnect = avoid(store, &s.server)
	s.start(sandbox.Request{}).cannot("tcp", replica)
	check.Contains(t, s.launcher.Status().Refused[0], fmt.Sprintf("NEEDED_HOST: '%v'", replica))

	s.server.Env["DATABASE_HOST"] = "127.0.0.1"
	s.host.MayConnect, s.launcher = avoid(store, &s.server), nil
	s.start(sandbox.Request{}).can("tcp", replica)

	s.host.MayConnect, s.launcher = avoid(replica.String(), &s.server), nil
	s.start(sandbox.Request{}).cannot("tcp", replica)
}

func TestOpenNetworkLeavesOutTheGatewaysServicesAndUnixSockets(t *testing.T) {
	eachKernel(t, func(t *testing.T, s *site, _ confine.Kernel) {
		redis, other := listen(t, "tcp", "127.0.0.1:0"), listen(t, "tcp", "127.0.0.1:0")
		s.host.MayConnect = avoid(fmt.Sprint("localhost:", portOf(redis)), &s.server)
		granted := filepath.Dir(s.file("w/a"))
		s.sandbox.Write = []string{granted}
		inFolder, abstract := listen(t, "unix", granted+"/s"), listen(t, "unix", "@"+granted)
		p := s.start(sandbox.Request{})

		p.can("tcp", other)
		p.can("blocking", portOf(other))
		p.can("listen")
		for _, host := range []string{"127.0.0.1", "0.0.0.0", "[::ffff:127.0.0.1]"} {
			check.Contains(t, p.cannot("tcp", fmt.Sprint(host, ":", portOf(redis))), "permission denied")
		}
		p.cannot("blocking", portOf(redis))
		p.cannot("fastopen", portOf(redis))
		p.cannot("unix", inFolder)
		p.cannot("unix", abstract)
		check.Contains(t, s.launcher.Status().Refused[0], "the gateway's own services")
	})
}

func TestUnixSocketIsGrantedByItsNameOrTheServerDoesNotStart(t *testing.T) {
	eachKernel(t, func(t *testing.T, s *site, kernel confine.Kernel) {
		named, other := listen(t, "unix", s.dir+"/a"), listen(t, "unix", s.dir+"/b")
		s.server.Env["AGENT"] = "unix://" + named.String()
		if kernel.Landlock < 9 {
			_, err := s.launch(sandbox.Request{})
			check.Contains(t, fmt.Sprint(err), named.String(), "optional")
			return
		}
		p := s.start(sandbox.Request{})
		p.can("unix", named)
		p.cannot("unix", other)
	})
}

// named returns a local server's URL under a name, since Go sends no request for a loopback address to a proxy.
func named(server *httptest.Server, name string) (url, hostPort string) {
	hostPort = fmt.Sprint(name, ".localhost:", portOf(server.Listener.Addr()))
	scheme, _, _ := strings.Cut(server.URL, ":")
	return scheme + "://" + hostPort, hostPort
}

func TestListedHostsAreReachedOnlyThroughTheProxy(t *testing.T) {
	eachKernel(t, func(t *testing.T, s *site, _ confine.Kernel) {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
		t.Cleanup(server.Close)
		allowed, _ := named(server, "a.api")
		denied, deniedHost := named(server, "denied.api")
		unlisted, unlistedHost := named(server, "other")
		s.sandbox = config.Sandbox{Network: []string{"*.api.localhost"}, Deny: config.Denials{Hosts: []string{deniedHost}}}
		refusals := make(chan string, 10)
		s.host.OnRefusal = func(owner sandbox.Owner, address string) { refusals <- fmt.Sprint(owner.Identity, " ", address) }
		p := s.start(sandbox.Request{Owner: sandbox.Owner{Identity: "ann"}})

		p.can("fetch", allowed)
		p.cannot("fetch", denied)
		check.Equal(t, "the refusal", <-refusals, "ann "+deniedHost)
		p.cannot("fetch", strings.Replace(unlisted, "http", "https", 1))
		check.Equal(t, "the refusal", <-refusals, "ann "+unlistedHost)
		p.cannot("tcp", server.Listener.Addr())
		check.Equal(t, "the refusal", <-refusals, "ann "+server.Listener.Addr().String())
		p.cannot("fastopen", portOf(server.Listener.Addr()))
		p.cannot("udp", server.Listener.Addr())
		check.Equal(t, "the refusal", check.Receive(t, refusals, "the refusal of UDP"), "ann udp")
		p.cannot("listen")
		check.Equal(t, "requests that arrived", requests.Load(), 1)
		check.Contains(t, strings.Join(s.launcher.Status().Refused, "\n"), fmt.Sprintf("network: [%q]", unlistedHost))

		// Its port is allowed, and no other address that has it.
		_, proxy, _ := strings.Cut(p.can("say", "$HTTPS_PROXY"), "@")
		p.cannot("tcp", listen(t, "tcp", strings.Replace(proxy, "127.0.0.1", "127.0.0.2", 1)))
		response, err := http.Get("http://" + proxy)
		check.OK(t, err)
		response.Body.Close()
		check.Equal(t, "another program at the proxy", response.StatusCode, http.StatusProxyAuthRequired)
	})
}

const secret = "ghp_theRealSecret0123456789"

func asUser() sandbox.Request {
	return sandbox.Request{UserSecret: func(context.Context) (string, error) { return secret, nil }}
}

// serveAPIs starts two TLS servers, of which the first is the host of the secret in $TOKEN.
// Each echoes where it found a credential, and sends the same to received.
func (s *site) serveAPIs() (api, other string, received chan string) {
	received = make(chan string, 1)
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, password, _ := r.BasicAuth()
		seen := fmt.Sprintf("header=%s basic=%s query=%s body=%s", r.Header.Get("X-Key"), password, r.FormValue("key"), body)
		received <- seen
		fmt.Fprint(w, seen, " ", r.Header.Get("Authorization"))
	})
	var authorities []byte
	serve := func(name string) (url, hostPort string) {
		certificate := selfsigned.New(name + ".localhost")
		authorities = append(authorities, certificate.CertPEM...)
		server := httptest.NewUnstartedServer(echo)
		server.TLS = certificate.Server
		server.StartTLS()
		s.t.Cleanup(server.Close)
		return named(server, name)
	}
	api, apiHost := serve("api")
	other, _ = serve("other")
	s.server.Env["SSL_CERT_FILE"] = s.file("ca.pem")
	check.OK(s.t, os.WriteFile(s.server.Env["SSL_CERT_FILE"], authorities, 0o600))
	s.sandbox.Network = []string{"*.localhost"}
	s.server.Credentials = &config.Credentials{APIKey: &config.UserKey{
		Delivery: config.Delivery{Env: "TOKEN", Hosts: []string{apiHost}},
	}}
	return api, other, received
}

func TestSecretGoesOnlyInHeadersToItsHosts(t *testing.T) {
	eachKernel(t, func(t *testing.T, s *site, _ confine.Kernel) {
		api, other, received := s.serveAPIs()
		p := s.start(asUser())
		standIn := p.can("say", "$TOKEN")
		check.Contains(t, standIn, "ghp_")
		check.Lacks(t, p.can("read", "/proc/self/environ"), secret)

		echo := p.can("fetch", api, standIn)
		const seen = "header=Token %[1]s basic=%[1]s query=%[2]s body=%[2]s"
		check.Equal(t, "what the host got", <-received, fmt.Sprintf(seen, secret, standIn))
		check.Equal(t, "what the process got back", echo, p.can("fetch", other, standIn))
		check.Equal(t, "what another host got", <-received, fmt.Sprintf(seen, standIn, standIn))
	})
}
