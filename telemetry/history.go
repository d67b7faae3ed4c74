package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/store"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/telemetry/history"
)

// turnOffTimeout is how long a history that a reload replaced has to write its last lines.
const turnOffTimeout = 10 * time.Second

// ErrHistoryOff is the error of History when the configuration asks for none.
var ErrHistoryOff = errors.New("no history is kept; set audit.file, admin.access or history.url to keep one")

// History returns the searchable history of audit lines, or why there is none.
func (t *Telemetry) History() (*history.History, error) {
	current := t.history.current.Load()
	return current.history, current.err
}

// historyLog holds the history that the configuration asks for, and replaces it on a reload.
type historyLog struct {
	log     *slog.Logger
	current atomic.Pointer[openHistory]
	dropped atomic.Int64
	// replaced counts the histories that are still being turned off.
	replaced sync.WaitGroup
}

// openHistory has a history and the options that it was opened with, or else an error.
type openHistory struct {
	history *history.History
	options history.Options
	err     error
}

func newHistoryLog(log *slog.Logger) *historyLog {
	l := &historyLog{log: log}
	l.current.Store(&openHistory{err: ErrHistoryOff})
	return l
}

// open returns the history that cfg asks for, which may be the current one. Pass it to use or to discard.
func (l *historyLog) open(cfg *config.Config) (*openHistory, error) {
	hasAdmin := cmp.Or(cfg.Admin.Access, config.AccessNone) != config.AccessNone
	if cfg.Audit.File == "" && !hasAdmin && cfg.History.URL == "" {
		return &openHistory{err: ErrHistoryOff}, nil
	}
	options := history.Options{
		URL:        cfg.History.URL,
		Replicated: cfg.Redis.URL != "",
		Limits:     history.Limits{Retention: cfg.History.Retention, MaxSize: cfg.History.MaxSize},
		Log:        l.log,
	}
	if options.URL == "" {
		dir, err := store.Dir(cfg.DataDir, cfg.Path)
		if err != nil {
			// The gateway serves calls without a history, as it does when the database is down.
			err = fmt.Errorf("the history has no folder; set data_dir or history.url: %w", err)
			l.log.Error("no history is kept", "error", err)
			return &openHistory{err: err}, nil
		}
		options.Dir = dir
	}
	current := l.current.Load()
	if current.history != nil && current.options.URL == options.URL && current.options.Dir == options.Dir {
		return &openHistory{history: current.history, options: options}, nil
	}
	opened, err := history.Open(options)
	if err != nil {
		return nil, err
	}
	return &openHistory{history: opened, options: options}, nil
}

// use makes next the current history.
func (l *historyLog) use(next *openHistory) {
	if next.history != nil {
		next.history.SetLimits(next.options.Limits)
	}
	l.discard(l.current.Swap(next))
}

// discard turns a history off unless it is the current one. It does not wait, since the database may be down.
func (l *historyLog) discard(old *openHistory) {
	if old.history == nil || old.history == l.current.Load().history {
		return
	}
	since := time.Now()
	l.replaced.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), turnOffTimeout)
		defer cancel()
		if err := old.history.TurnOff(ctx, since); err != nil {
			l.log.Warn("a history that was turned off is incomplete", "error", err)
		}
	})
}

func (l *historyLog) failing() bool {
	current := l.current.Load()
	if current.history == nil {
		return !errors.Is(current.err, ErrHistoryOff)
	}
	return current.history.Err() != nil
}

func (l *historyLog) close(ctx context.Context) error {
	var err error
	if current := l.current.Load(); current.history != nil {
		err = current.history.Close(ctx)
	}
	return errors.Join(err, waitFor(ctx, &l.replaced))
}

// historyEntry returns r and its audit line as the history keeps them.
func (r *Record) historyEntry(line []byte, ended time.Time) history.Entry {
	e := history.Entry{
		Kind:     r.historyKind(),
		Time:     ended,
		Line:     line,
		Tenant:   r.Tenant,
		Caller:   r.Caller,
		Outcome:  r.Outcome.String(),
		Server:   r.Server,
		Email:    clip.Bytes(r.Email, maxText),
		Owner:    clip.Bytes(r.Owner, maxText),
		Approver: clip.Bytes(r.Approver, maxText),

		CallerKind: r.CallerKind,
		Issuer:     r.Issuer,
		// A call that waits for a person is counted when it comes again.
		IsCall:    r.Action == "" && r.Method == wire.CallTool && r.Outcome != Pending,
		InCatalog: r.target() != "",
		Failed:    r.Outcome.Failed(),
		Groups:    r.Groups,
	}
	// An action that has a name and no method, such as an approval, is about a tool.
	if r.Method == wire.CallTool || r.Method == "" {
		e.Tool = clip.Bytes(cmp.Or(r.Original, r.Name), maxText)
	}
	if r.Outcome.Ran() {
		e.Took = r.took
	}
	return e
}

func (r *Record) historyKind() history.Kind {
	switch {
	case r.Outcome.Refused() && (r.Caller == "" || r.Outcome == Unauthenticated):
		return history.Unidentified
	case r.Outcome.Refused():
		return history.Refusal
	case r.Action != "" && r.Method == "":
		return history.Action
	}
	return history.Request
}
