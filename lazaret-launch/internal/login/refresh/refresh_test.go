package refresh

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/login/standin"
	"lazaret/lazaret-launch/internal/login/store"
	"lazaret/lazaret-launch/internal/proto/keeperrefresh"
)

const word = "LazaretPlaceholder1"

// loggedIn returns the order of an agent that has the stored stand-ins.
func loggedIn(t *testing.T, vendor http.HandlerFunc) keeperrefresh.Order {
	server := httptest.NewTLSServer(vendor)
	t.Cleanup(server.Close)
	stored := store.Of(dirs.Dirs{State: t.TempDir()}, "p")
	c := store.Credential{Access: "Real-access-0", Refresh: "Real-refresh-0", Obtained: time.Now()}
	if err := stored.Update(t.Context(), func(r *store.Record) { r.Credentials["slot"] = c }); err != nil {
		t.Fatal(err)
	}
	return keeperrefresh.Order{
		Store: string(stored), Slot: "slot", Placeholder: word, TokenURL: server.URL,
		Roots:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		Request: routerkeeper.Refresh{Body: []byte("grant_type=refresh_token&code=x&refresh_token=" + standin.For(c, word).Refresh)},
	}
}

func TestTwentyAtOnceSpendOneToken(t *testing.T) {
	var asked atomic.Int32
	order := loggedIn(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != "grant_type=refresh_token&refresh_token=Real-refresh-0" {
			t.Errorf("the vendor got %s", body)
		}
		fmt.Fprintf(w, `{"access_token": "Real-access-%d", "refresh_token": "Real-refresh-%[1]d", "expires_in": 600}`, asked.Add(1))
	})
	var agents sync.WaitGroup
	for range 20 {
		agents.Go(func() {
			if answer := Do(order); answer.Status != http.StatusOK || strings.Contains(string(answer.Body), "Real") {
				t.Errorf("got %d %s", answer.Status, answer.Body)
			}
		})
	}
	if agents.Wait(); asked.Load() != 1 {
		t.Errorf("the vendor was asked %d times", asked.Load())
	}
}

func TestNoAnswerShowsATokenOrLosesOne(t *testing.T) {
	for _, c := range []struct {
		status, want int
		body, kept   string
	}{
		{200, 200, `{"access_token": "Real-1", "scope": "Real-1", "extra": "Real-2", "expires_in": "soon"}`, "Real-refresh-0"},
		{200, 502, `{"data": {"access_token": "Real-1"}}`, "Real-refresh-0"},
		{200, 502, `{"token": "Real-1", "refresh_token": "Real-2"}`, "Real-2"},
		{200, 502, `access_token=Real-1`, "Real-refresh-0"},
		{307, 502, `Real-refresh-0`, "Real-refresh-0"},
		{400, 400, `{"error": "Real-refresh-0"}`, "Real-refresh-0"},
		{500, 502, `Real-refresh-0`, "Real-refresh-0"},
	} {
		order := loggedIn(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		answer := Do(order)
		r, err := store.Store(order.Store).Read()
		if answer.Status != c.want || strings.Contains(string(answer.Body)+answer.Problem, "Real") ||
			(answer.Problem == "") != (c.want == 200) || err != nil || r.Credentials["slot"].Refresh != c.kept {
			t.Errorf("%+v: got %d %s, and stored %+v, %v", c, answer.Status, answer.Body, r, err)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(`{"grant_type": "refresh_token", "grant_type": "authorization_code", "code": "x"}`, true)
	f.Add("grant_type=refresh_token&client_id=a%26code%3Dx", false)
	f.Fuzz(func(t *testing.T, body string, isJSON bool) {
		given := routerkeeper.Refresh{Body: []byte(body)}
		if isJSON {
			given.ContentType = "application/json"
		}
		first, err := parseRequest(given)
		if err != nil {
			return
		}
		given.ContentType, given.Body = first.encode()
		if again, err := parseRequest(given); err != nil || len(again.fields) != len(first.fields) {
			t.Fatalf("%q is sent as %q", body, given.Body)
		}
	})
}
