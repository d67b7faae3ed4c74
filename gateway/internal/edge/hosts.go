package edge

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// Check validates the Host header, against DNS rebinding, and the Origin header, against
// requests from foreign web pages. Its error is a *wire.Error, for a 403.
func (e *Edge) Check(r *http.Request) error {
	if e.openAccess && cameOverNetwork(r) {
		return errOpenAccess
	}
	// Host is checked even with X-Forwarded-Host, which a page on a trusted address could also send.
	used := e.host(r)
	if !e.hosts.allow(r.Host) {
		return hostRefused(r.Host)
	}
	if used != r.Host && !e.hosts.allow(used) {
		return hostRefused(used)
	}
	for _, origin := range r.Header["Origin"] {
		if !e.origins.allow(origin) && !e.ownPage(origin, used) {
			return wire.Errorf(wire.CodeForbidden,
				"requests from pages of %.200q are not allowed; the operator can name it in cors", origin)
		}
	}
	return nil
}

var errOpenAccess = wire.Errorf(wire.CodeForbidden,
	"a gateway with no tenants serves only a loopback address; the operator can add a tenant with a key")

// cameOverNetwork is for a program that embeds the gateway, and so chooses where it listens. Any client can forge Host.
func cameOverNetwork(r *http.Request) bool {
	local, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return isTCP && !local.IP.IsLoopback()
}

func hostRefused(host string) error {
	return wire.Errorf(wire.CodeForbidden,
		"the host %.200q is not allowed; the operator can name it in public_url or allowed_hosts", host)
}

// hosts are the names that a request may have in its Host header.
type hosts struct {
	names    map[string]bool
	suffixes []string // of "*.example.com"
}

func newHosts(cfg *config.Config, public *url.URL) hosts {
	h := hosts{names: map[string]bool{"localhost": true, "127.0.0.1": true, hostName(cfg.Listen): true}}
	delete(h.names, "")
	// Browsers let any page reach the unspecified addresses, so listening on them does not allow them.
	delete(h.names, "0.0.0.0")
	delete(h.names, "::")
	if public != nil {
		h.names[hostName(public.Host)] = true
	}
	for _, name := range cfg.AllowedHosts {
		if suffix, ok := strings.CutPrefix(name, "*"); ok {
			h.suffixes = append(h.suffixes, suffix)
		} else {
			h.names[name] = true
		}
	}
	return h
}

func (h hosts) allow(hostPort string) bool {
	name := hostName(hostPort)
	if h.names[name] {
		return true
	}
	for _, suffix := range h.suffixes {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return weburl.IsLoopback(name)
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// ownPage reports whether origin is the gateway itself, under the request's host or its public URL.
func (e *Edge) ownPage(origin, host string) bool {
	page := parseOrigin(origin)
	if page == nil || !isWebPage(page) {
		return false
	}
	sameHost := strings.EqualFold(page.Host, host)
	if e.public == nil || hostName(page.Host) != hostName(e.public.Host) {
		return sameHost
	}
	// Under the public name, a matching Host without a port is not enough: it would let http pass for https.
	if sameHost && page.Port() != "" {
		return true
	}
	return weburl.SameOrigin(page, e.public)
}
