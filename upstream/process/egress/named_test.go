package egress

import (
	"fmt"
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
)

func TestOnlyAPlaceThatIsMeantForAHostNamesOne(t *testing.T) {
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"postgres://app:p@ss@db.example/orders"}, "[{db.example }]"},
		{[]string{"--url=redis://a:6379,[::1]:6380"}, "[{a 6379} {::1 6380}]"},
		{[]string{"--db-host", "db.example", "--password", "hush"}, "[{db.example }]"},
		{[]string{"DSN=host=db.example password=hush"}, "[{db.example }]"},
		{[]string{"Server=db.example;Password=hush"}, "[{db.example }]"},
		{[]string{"REDIS_ADDR=cache:6379"}, "[{cache 6379}]"},
		{[]string{"https://api.example", "--server", "https://api.example", "TOKEN=hush", "user:hush"}, "[{api.example 443}]"},
	} {
		check.Equal(t, fmt.Sprint(c.args), NamedBy(&config.Server{Args: c.args}), c.want)
	}
}
