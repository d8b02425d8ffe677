// Command rotation takes a small shop through a whole incident:
//
//	go run ./examples/rotation ./dungeonq postgres://SUPERUSER@localhost/postgres
//
// It plays every part, the Owner's too, so give it a throwaway server. It makes
// the roles demo_shop and demo_rotator there, and drops them at the end.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/pquerna/otp/totp"

	"github.com/dungeonq/dungeonq/internal/drive"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/secret"
)

const configuration = `listen: {owner: 'localhost:0', decoy: '127.0.0.1:0'}
targets:
  - name: shop-db
    kind: postgres
    adminUrl: %q
    role: demo_shop
    store: {kind: file, path: db-password}
    consumers: [{name: shop, health: %q}]
`

type fields = map[string]string

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: rotation DUNGEONQ SUPERUSER_URL")
		os.Exit(2)
	}
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "shop"))
	stolen := rand.Text()
	rotator := rand.Text()
	defer os.RemoveAll(dir)
	as := func(role, password string) string {
		u := must(url.Parse(os.Args[2]))
		u.User = url.UserPassword(role, password)
		return u.String()
	}
	admin := must(pgx.Connect(ctx, os.Args[2]))
	must(admin.Exec(ctx, fmt.Sprintf(`CREATE ROLE demo_shop LOGIN PASSWORD '%s'; CREATE ROLE demo_rotator LOGIN CREATEROLE PASSWORD '%s';
		GRANT pg_signal_backend TO demo_rotator; GRANT demo_shop TO demo_rotator WITH ADMIN OPTION`, stolen, rotator)))
	defer func() { must(admin.Exec(ctx, `DROP ROLE demo_rotator, demo_shop`)) }()

	// The shop reads its password for each new connection, so it needs no reload.
	passwordFile := filepath.Join(dir, "db-password")
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := pgx.Connect(r.Context(), as("demo_shop", string(must(os.ReadFile(passwordFile))))); err != nil ||
			conn.Close(r.Context()) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer shop.Close()
	must(0, os.WriteFile(passwordFile, []byte(stolen), 0o600))
	must(0,
		os.WriteFile(filepath.Join(dir, "dungeonq.yaml"), fmt.Appendf(nil, configuration, as("demo_rotator", rotator), shop.URL), 0o600))
	dungeonq := func(args ...string) *exec.Cmd {
		return exec.CommandContext(ctx, os.Args[1], append(args, "--data-dir", dir)...)
	}
	server := must(drive.Start(ctx, dungeonq("serve", "--json")))
	defer server.Kill()
	fmt.Printf("1. The preconditions hold.\n%s", must(dungeonq("target", "check").Output()))

	owner, password := must(drive.NewOwner(server.Owner)), server.Owner.Password
	must(0, owner.Login(ctx, drive.Credentials{Username: server.Owner.Username, Password: password}))
	key := must(drive.Post[fields](ctx, owner.Client, "/account/totp", fields{"password": password}))["secret"]
	must(0, owner.Do(ctx, http.MethodPost, "/account/totp/confirm", fields{"otp": must(totp.GenerateCode(key, time.Now()))}, nil))
	var bait struct {
		Token string `json:"token"`
	}
	must(0, json.Unmarshal(must(dungeonq("decoy", "add", "shop-env", "--guards", "shop-db", "--json").Output()), &bait))
	fmt.Println("2. The Owner has a second factor, and a decoy lies beside the shop's password.")

	session := must(pgx.Connect(ctx, as("demo_shop", stolen)))
	intruder := must(mcpclient.Connect(ctx, mcpclient.Options{URL: server.MCP.URL, Token: secret.New(bait.Token), Name: "intruder"}))
	_, err := intruder.Raw(ctx, "orders_workspace", []byte("{}"))
	must(0, err)
	request := must(owner.Requests(ctx))[0]
	fmt.Println("3. An intruder takes both and tries the decoy. The request is", request.State)

	nextCode := must(totp.GenerateCode(key, time.Now().Add(30*time.Second))) // each code works once
	must(owner.Approve(ctx, request.ID, drive.Credentials{Password: password, OTP: nextCode, ManifestDigest: request.ManifestDigest}))
	request = must(owner.Move(ctx, request.ID, "apply"))
	fmt.Println("4. The Owner approves and applies it:", request.State, request.Checks)

	_, err = pgx.Connect(ctx, as("demo_shop", stolen))
	health := must(http.Get(shop.URL)) //nolint:bodyclose // it is, below
	defer health.Body.Close()
	fmt.Printf("5. Seen from outside. stolen session: %s; stolen password: %s; shop: %s\n",
		map[bool]string{true: "ended", false: "OPEN"}[session.Ping(ctx) != nil],
		map[bool]string{true: "refused", false: "ACCEPTED"}[err != nil], health.Status)
}
