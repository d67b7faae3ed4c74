package egress

import (
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
)

// Named is a host that a server's config names. Port is empty if the config gives none with it.
type Named struct{ Host, Port string }

// Only a place that is meant for a host is read. Any other text may be a secret, which must not be looked up.
var (
	inURL = regexp.MustCompile(`(\w+)://(?:\S*@)?([\w.,:\[\]-]+)(?:[/?#;\s"']|$)`)
	// nextURL matches where a list of URLs goes on, unlike a list of hosts within one.
	nextURL = regexp.MustCompile(`,(\w+://)`)
	// afterName matches PGHOST=a, --db-host=a, "host=a port=5432", "Server=a;" and {"host": "a"}.
	afterName = regexp.MustCompile(
		`(?i)(?:host(?:name)?|server|addr(?:ess)?|endpoint|node)s?"?(?:=|: ?)"?([\w.,:\[\]-]+)(?:[;&\s"']|$)`)
)

// NamedBy returns the hosts in a server's args, env and network.
func NamedBy(server *config.Server) (named []Named) {
	texts := slices.Clone(server.Args)
	for i, arg := range server.Args {
		if i > 0 && strings.HasPrefix(server.Args[i-1], "-") {
			texts = append(texts, server.Args[i-1]+"="+arg)
		}
	}
	for name, value := range server.Env {
		texts = append(texts, name+"="+value)
	}
	var lists []string
	if server.Sandbox != nil {
		lists = slices.Clone(server.Sandbox.Network)
	}
	for _, text := range texts {
		for _, m := range inURL.FindAllStringSubmatch(nextURL.ReplaceAllString(text, " $1"), -1) {
			if m[1] == "http" || m[1] == "https" { // which name one port, even if they show none
				m[2] = httpclient.Address(&url.URL{Scheme: m[1], Host: m[2]})
			}
			lists = append(lists, m[2])
		}
		for _, m := range afterName.FindAllStringSubmatch(text, -1) {
			lists = append(lists, m[1])
		}
	}
	for address := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host = strings.Trim(address, "[]")
		}
		if host != "" && !slices.Contains(named, Named{host, port}) {
			named = append(named, Named{host, port})
		}
	}
	return named
}
