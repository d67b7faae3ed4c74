package turns

import (
	"context"
	"time"
)

// Sender is whom some work is for.
type Sender struct {
	// Caller is never empty.
	Tenant, Caller string
	// Spent, unless it is nil, adds up the time of the jobs, which must not run at once.
	Spent *time.Duration
}

type senderKey struct{}

type scheduled struct {
	scheduler *Scheduler
	sender    Sender
}

// WithSender returns a context whose jobs take their turns as the sender.
func (s *Scheduler) WithSender(ctx context.Context, sender Sender) context.Context {
	return context.WithValue(ctx, senderKey{}, scheduled{s, sender})
}

// SenderOf returns the sender of ctx, or the zero Sender if it has none.
func SenderOf(ctx context.Context) Sender {
	as, _ := ctx.Value(senderKey{}).(scheduled)
	return as.sender
}

// Job is the work of one goroutine. A nil Job takes no turns and never waits.
type Job struct {
	scheduled
	ctx context.Context
	// began is when the job began to use its turn. It is zero while the job has none.
	began time.Time
	wake  chan struct{}

	// The Scheduler's lock guards the rest.
	tenant, caller *account
	granted        time.Time
}

// NewJob returns a job, with no turn yet, for the sender of ctx. It returns nil if ctx has no sender.
func NewJob(ctx context.Context) *Job {
	as, ok := ctx.Value(senderKey{}).(scheduled)
	if !ok {
		return nil
	}
	return &Job{scheduled: as, ctx: ctx}
}

// Yield returns once the job has a turn with time left, or its context has ended. A job calls it before it computes,
// and as often as it can meanwhile.
func (j *Job) Yield() (waited time.Duration, err error) {
	if j == nil {
		return 0, nil
	}
	s := j.scheduler
	asked := time.Now()
	if !j.began.IsZero() {
		if asked.Sub(j.began) < s.length {
			return 0, nil
		}
		j.count(asked)
		time.Sleep(s.rest)
	}
	if err := j.ctx.Err(); err != nil {
		s.leave(j)
		return 0, err
	}
	if j.wake == nil {
		j.wake = make(chan struct{}, 1)
	}
	s.request(j)
	select {
	case <-j.wake:
		j.began = time.Now()
		return j.began.Sub(asked), nil
	case <-j.ctx.Done():
		s.leave(j)
		return 0, j.ctx.Err()
	}
}

// Pause gives the turn up. A job calls it before it waits for anything else, and when it ends.
func (j *Job) Pause() {
	if j == nil || j.began.IsZero() {
		return
	}
	j.count(time.Now())
	j.scheduler.leave(j)
}

func (j *Job) count(now time.Time) {
	if j.sender.Spent != nil {
		*j.sender.Spent += now.Sub(j.began)
	}
	j.began = time.Time{}
}

// smallInput is the size below which one pass over an input is too quick to need a turn.
const smallInput = 16 << 10

// Do runs work that cannot yield, and whose time grows with an input of size bytes.
// It returns the work's error, or that of ctx if it ends before the work has had its turn.
func Do(ctx context.Context, size int, work func() error) error {
	if size >= smallInput {
		job := NewJob(ctx)
		defer job.Pause()
		if _, err := job.Yield(); err != nil {
			return err
		}
	}
	return work()
}
