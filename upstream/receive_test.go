package upstream

import (
	"bufio"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/budget"
	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

const testBudget = 2 << 20

func meteredConnection(tenant string) (*connection, *budget.Budget) {
	b := budget.New(testBudget, nil, slog.New(slog.DiscardHandler))
	server := &Server{config: config.Server{Name: "s"}, options: Options{Budget: b, MaxResult: testBudget}}
	return &connection{server: server, slot: &slot{tenant: tenant}}, b
}

func TestSessionsSharedStreamIsReadOnTheAccountsOfItsTenantAndServer(t *testing.T) {
	callsThatFit := func(tenant, server string) (calls int) {
		c, b := meteredConnection("a")
		check.OK(t, c.meter(t.Context(), nil, nil).Expect(testBudget/4))
		for b.Claim(tenant, "ann").Admit(t.Context(), server, budget.CallBytes) == nil {
			calls++
		}
		return calls
	}
	ofNeither := callsThatFit("b", "other")
	check.Equal(t, "its tenant has less room", callsThatFit("a", "other") < ofNeither, true)
	check.Equal(t, "its server has less room", callsThatFit("b", "s") < ofNeither, true)
	check.Equal(t, "a call of both fits", callsThatFit("a", "s") > 0, true)
}

func TestKeepAlivesAndOtherEventsHoldNoRoom(t *testing.T) {
	for _, filler := range []string{": ping\n", "data:\n\n", "event: other\ndata: 1\n\n"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(strings.Repeat(filler, 4*budget.Small/len(filler)) + "\ndata: {}\n\n"))
		}))
		t.Cleanup(server.Close)
		client, err := NewHTTPClient(config.Server{URL: server.URL}, Options{})
		check.OK(t, err)
		t.Cleanup(client.Close)
		response, err := client.Do(t.Context(), httpclient.Request{Method: http.MethodGet, Target: "/"})
		check.OK(t, err)
		c, b := meteredConnection("a")
		check.OK(t, readEvents(response, c.meter(t.Context(), response, nil), new(wire.EventReader), testBudget, func(event wire.Event) bool {
			if event.Type == "" {
				calls := 0
				for b.Claim("a", "ann").Admit(t.Context(), "s", budget.CallBytes) == nil {
					calls++
				}
				check.Equal(t, "calls that fit after "+filler, calls, testBudget/2/budget.CallBytes)
			}
			return event.Type != ""
		}))
	}
}

func TestLongLineIsLoggedInWholeCharacters(t *testing.T) {
	line := "a" + strings.Repeat("é", maxLogLine) + "z"
	check.Equal(t, "its start", logLine([]byte(line)), "a"+strings.Repeat("é", maxLogLine/2-1)+"…")

	ends, err := wire.ReadLine(bufio.NewReader(strings.NewReader(line+"\n")), maxLogLine)
	check.OK(t, err)
	defer ends.Release()
	kept := strings.Repeat("é", 127)
	check.Equal(t, "its ends", logEnds(ends.B), "a"+kept+"…"+kept+"z")
}
