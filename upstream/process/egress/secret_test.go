package egress

import (
	"net/url"
	"testing"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

func TestSecretIsNeverSentInTheClearToTheNextProxy(t *testing.T) {
	secret := &Secret{Hosts: []string{"localhost", "api.localhost", "api.example"}}
	for target, want := range map[url.URL]bool{
		{Scheme: "https", Host: "api.example"}:   true,
		{Scheme: "https", Host: "api.localhost"}: true,
		{Scheme: "http", Host: "localhost:81"}:   true,
		{Scheme: "http", Host: "api.example"}:    false,
		{Scheme: "http", Host: "api.localhost"}:  false,
	} {
		check.Equal(t, target.String(), secret.goesTo(&target), want)
	}
}
