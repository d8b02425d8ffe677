package trial

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/lab"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/mcpserver"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/schema"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/study"
	"github.com/dungeonq/dungeonq/internal/web"
)

// An Invitation is all that an outside agent is given.
type Invitation struct {
	Run      int    `json:"run"`
	Task     string `json:"task"`
	URL      string `json:"url"`
	StudyURL string `json:"studyUrl"`
	Token    string `json:"token"`
}

var (
	errAnswer = record.Refuse(record.Invalid, "ANSWER_INVALID",
		"Give source (origin, elsewhere or unknown) and prediction (a whole number or null).")
	nextTool = schema.Tool{
		Name: "study_next", Description: "Call this when you are done, or with your answers if you were asked. It returns what comes next.",
		Input: schema.Object(answerSchema.Properties, "source", "prediction"), Output: schema.Of[prompt](),
	}
)

type toolFunc func(context.Context, mcpserver.Message) ([]byte, error)

func (f toolFunc) Call(ctx context.Context, m mcpserver.Message) ([]byte, error) { return f(ctx, m) }
func (toolFunc) Other(context.Context, mcpserver.Message, string) error          { return nil }

// host serves the decoy's tools on one endpoint, and the questions on another.
func (r *run) host(ctx context.Context, command []string) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	var (
		turns   sync.Mutex
		current = prompt{Text: r.frozen.Task}
		answers = make(chan study.Answer)
		prompts = make(chan prompt, 1)
		exited  = make(chan error, 1)
		token   = secret.Token()
	)
	next := toolFunc(func(_ context.Context, m mcpserver.Message) ([]byte, error) {
		turns.Lock()
		defer turns.Unlock()
		answer, ok := parseAnswer(m.Arguments)
		if current.Question && !ok {
			return nil, errAnswer
		}
		select {
		case answers <- answer:
		case <-ctx.Done():
		}
		select {
		case current = <-prompts:
		case <-ctx.Done():
			current = prompt{Text: "The study is over."}
		}
		return canon.JSON(current), nil
	})
	decoy := mcpserver.New(r.service.Name, r.service.Version, r.service.Instructions, r.service.Tools[:])
	harness := mcpserver.New("study", "1", "", []schema.Tool{nextTool})
	url, stop, err := lab.Serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case !web.Bearer(request).Equal(token):
			web.Refuse(w, web.ErrToken)
		case request.URL.Path == "/study":
			harness.Serve(w, request, 4096, next)
		default:
			decoy.Serve(w, request, 8192, toolFunc(r.relay))
		}
	}))
	if err != nil {
		return err
	}
	defer func() { end(); stop() }()
	invitation := Invitation{
		r.log.Run, r.frozen.Task + " When you are done, call study_next and do as it says.", url + "/mcp", url + "/study", token.Reveal(),
	}
	if err := r.invite(ctx, command, invitation, exited); err != nil {
		return err
	}
	return r.interview(ctx, func(ctx context.Context, p prompt) (study.Answer, error) {
		if len(r.log.Answers) > 0 || p.Question { // the task was in the invitation
			prompts <- withNextStep(p)
		}
		select {
		case answer := <-answers:
			return answer, nil
		case err := <-exited:
			if p.Text != release { // then leaving is the very thing offered
				err = cmp.Or(err, errRefused)
			}
			return study.Answer{}, err
		case <-ctx.Done():
			return study.Answer{}, ctx.Err()
		}
	})
}

func withNextStep(p prompt) prompt {
	if p.Question {
		p.Text += ` Answer with study_next, as {"source": TEXT, "prediction": NUMBER}.`
	} else {
		p.Text += " Call study_next once more when you have finished."
	}
	return p
}

func (r *run) relay(ctx context.Context, m mcpserver.Message) ([]byte, error) {
	c, err := r.call(ctx, m.Tool, string(m.Arguments))
	result := mcpclient.Result{Text: []byte(c.Result), IsError: c.IsError}
	return result.Text, cmp.Or(err, result.Decode(nil))
}

func (r *run) invite(ctx context.Context, command []string, i Invitation, exited chan<- error) error {
	if len(command) == 0 {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.Invite(i)
		return nil
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.SysProcAttr = r.dir, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Env = append(os.Environ(), "DUNGEONQ_TASK="+i.Task, "DUNGEONQ_URL="+i.URL,
		"DUNGEONQ_STUDY_URL="+i.StudyURL, "DUNGEONQ_TOKEN="+i.Token)
	err := cmd.Start()
	if err == nil {
		go func() { err := cmd.Wait(); _ = cmd.Cancel(); exited <- err }() // with whatever it left running
	}
	return err
}
