package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

func TestCachedResultExpires(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := NewCache()
		c.Put(CacheKey{}, []byte("{}"), time.Minute)
		for _, kept := range []bool{true, false} {
			if time.Sleep(59 * time.Second); (c.Get(CacheKey{}) != nil) != kept {
				t.Errorf("want kept to be %t", kept)
			}
		}
	})
}

func TestFullCacheDropsTheLeastRecentlyUsed(t *testing.T) {
	t.Parallel()
	c, result := NewCache(), make([]byte, maxCachedEntry+1)
	for i := range maxCache / maxCachedEntry {
		c.Put(CacheKey{Caller: fmt.Sprint(i)}, result[1:], time.Hour)
		c.Get(CacheKey{Caller: "0"})
	}
	c.Put(CacheKey{Caller: "too large"}, result, time.Hour)
	for caller, kept := range map[string]bool{"0": true, "1": false, "2": true, "too large": false} {
		if (c.Get(CacheKey{Caller: caller}) != nil) != kept {
			t.Errorf("%s: want kept to be %t", caller, kept)
		}
	}
}

func TestRedactedErrorKeepsItsCause(t *testing.T) {
	t.Parallel()
	r := NewRedactor(&config.Server{Secrets: []string{"hunter2hunter2"}})
	if err := r.Err(fmt.Errorf("waiting: %w", context.Canceled)); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancellation became %#v", err)
	}
}

func TestLoggerMasksEveryPartOfALine(t *testing.T) {
	t.Parallel()
	const secret = "hunter2hunter2"
	var line strings.Builder
	log := NewRedactor(&config.Server{Secrets: []string{secret}}).Logger(slog.New(slog.NewTextHandler(&line, nil)))
	log.With("early", secret).WithGroup("group").Info(secret, "error", errors.New(secret), slog.Group("inner", "text", secret))
	if strings.Count(line.String(), Mask) != 4 {
		t.Errorf("got %s", &line)
	}
}

func TestCredentialThatWasCutShortIsMasked(t *testing.T) {
	t.Parallel()
	r := NewRedactor(&config.Server{Secrets: []string{"hunter2hunter2"}})
	for text, want := range map[string]string{
		"(bad hunter2hunt…)":     "(bad " + Mask + "…)",
		"(bad …er2hunter2)":      "(bad …" + Mask + ")",
		"(hunter2hunt…2hunter2)": "(" + Mask + "…" + Mask + ")",
		"a hunt, and so on…":     "a hunt, and so on…",
		"…":                      "…",
	} {
		if got := r.Text(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCredentialIsMaskedWhereATaskReportsAFailure(t *testing.T) {
	t.Parallel()
	r := NewRedactor(&config.Server{Secrets: []string{"hunter2hunter2"}})
	for form, masked := range map[string]bool{
		`{"taskId":"1","status":"failed","statusMessage":"%s"}`:                    true,
		`{"taskId":"1","error":{"code":1,"message":"%s"}}`:                         true,
		`{"taskId":"1","result":{"isError":true,"content":[{"text":"%s"}]}}`:       true,
		`{"task":{"taskId":"1","statusMessage":"%s"}}`:                             true,
		`{"tasks":[{"taskId":"1","statusMessage":"%s"}]}`:                          true,
		`{"taskId":"1","status":"completed","result":{"content":[{"text":"%s"}]}}`: false,
	} {
		want := fmt.Sprintf(form, "hunter2hunter2")
		result := wire.Literal(want)
		if r.Result(result); masked {
			want = fmt.Sprintf(form, Mask)
		}
		if result.String() != want {
			t.Errorf("got %s, want %s", result, want)
		}
	}
}
