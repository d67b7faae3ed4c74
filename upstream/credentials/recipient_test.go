package credentials

import (
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

func purposeOf(commandLine string, hosts ...string) string {
	return commandOn(nil, commandLine, hosts...).purpose()
}

func TestAccountOutlastsAVersionButNotAPackage(t *testing.T) {
	for _, c := range []struct{ before, same, other string }{
		{"npx -y tracker@1.4.2", "npx --yes tracker@latest --verbose", "npx -y other@1.4.2"},
		{"npx -y @acme/tracker", "npx -y @acme/tracker@2 /srv", "npx -y @other/tracker"},
		{"npx tracker@1", "npx tracker", "npx tracker@npm:other"},
		{"npx --package=a@1 serve", "npx --package=a@2 serve", "npx --package=b@1 serve"},
		{"uvx --python 3.12 tracker==1.0", "uvx --python 3.12 tracker@1.1", "uvx --python 3.12 other==1.0"},
		{"uvx --from a==1 serve", "uvx --from a==2 serve", "uvx --from b==1 serve"},
		{"go run example.com/a@v1.0.0", "go run example.com/a@v1.1.0", "go run example.com/b@v1.0.0"},
		{"python -m tracker", "python -m tracker --debug", "python -m other"},
		{"node a.js", "node a.js --debug", "bun a.js"},
		{"docker run -i -e TOKEN a/b:1", "docker run --rm -i -e TOKEN a/b:2@sha256:0f", "docker run -i -e TOKEN a/c:1"},
	} {
		check.Equal(t, c.same, purposeOf(c.same), purposeOf(c.before))
		check.Equal(t, c.other+" has the same accounts", purposeOf(c.other) == purposeOf(c.before), false)
	}
}

func TestAccountWithHostsIsTiedToThoseAlone(t *testing.T) {
	before := purposeOf("npx a", "a.example", "b.example")
	check.Equal(t, "another program", purposeOf("uvx b", "B.example", "a.example"), before)
	check.Equal(t, "with one more host", purposeOf("npx a", "a.example", "b.example", "c.example") == before, false)
	check.Equal(t, "with none", purposeOf("npx a") == before, false)
}

func TestPurposeOfAURLIsAsEarlierReleasesStoredIt(t *testing.T) {
	const url = "https://tracker.example/mcp?team=1"
	for want, c := range map[string]*config.Credentials{
		"key " + url:   {APIKey: new(config.UserKey)},
		"oauth " + url: {OAuth: new(config.UserOAuth)},
	} {
		s := &Server{config: config.Server{URL: url, Credentials: c}}
		check.Equal(t, "purpose", s.purpose(), want)
	}
}
