package network

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/state/event"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/login/store"
	"lazaret/lazaret-launch/internal/proto/keeperrefresh"
)

// describeLogin gives the sandbox a login's stand-ins, and returns what the router must know of it.
func (s *Sidecar) describeLogin(secret plan.Secret) (routerkeeper.Secret, error) {
	login := secret.Login
	described := routerkeeper.Secret{Placeholder: login.Placeholder, Domains: secret.Domains, Login: login.Slot}
	if login.TokenURL != "" {
		described.Refresh = "POST " + strings.TrimPrefix(login.TokenURL, "https://")
		s.setup.Egress.Keyed = append(s.setup.Egress.Keyed, described.Refresh)
	}
	if secret.Name != "" {
		s.Setenv(secret.Name, login.StandIn)
		return described, nil
	}
	entry, err := json.Marshal(login.Entry)
	if err != nil {
		return described, err
	}
	return described, s.place.Share(path.Join(plan.LoginsName, fmt.Sprint("used-", len(s.setup.Secrets))), entry)
}

// serveLogin answers with a login's access token of the moment, or has it refreshed. The router never sees a refresh
// token, and cannot change what is stored.
func (s *Sidecar) serveLogin(untrusted routerkeeper.LoginCall) (routerkeeper.Result, error) {
	at := slices.IndexFunc(s.Egress.Secrets, func(secret plan.Secret) bool {
		return secret.Login != nil && secret.Login.Slot == untrusted.Slot
	})
	if at < 0 {
		return routerkeeper.Result{}, errors.New("this sandbox has no such login")
	}
	login, stored := s.Egress.Secrets[at].Login, store.Of(s.Dirs, s.Origin.Profile)
	if untrusted.Refresh == nil {
		r, err := stored.Read()
		token := r.Credentials[login.Slot].Access
		if err != nil || token == "" {
			return routerkeeper.Result{}, errors.New("you are not logged in; run: lazaret-launch login " +
				s.Origin.Profile)
		}
		return routerkeeper.Result{Answer: []byte(token)}, nil
	}
	answer, err := s.refresh(keeperrefresh.Order{
		Store: string(stored), Slot: login.Slot, Placeholder: login.Placeholder, TokenURL: login.TokenURL,
		Proxy: s.setup.Proxy, Roots: s.roots, Request: *untrusted.Refresh,
	})
	if answer.Problem != "" {
		s.refusals.count(explanation{
			action: event.Refused, subject: "new tokens for your " + login.Slot + " login",
			reason: escape.Text(escape.Clip(answer.Problem)) + "; to log in: lazaret-launch login " + s.Origin.Profile,
		})
	}
	return routerkeeper.Result{Status: answer.Status, Answer: answer.Body}, err
}

// refresh starts a helper that nothing of this sandbox's end can cut short.
func (s *Sidecar) refresh(order keeperrefresh.Order) (answer keeperrefresh.Answer, err error) {
	if !s.refreshes.TryAcquire(1) {
		return answer, errors.New("too many refreshes are under way")
	}
	defer s.refreshes.Release(1)
	cmd, err := child.Confined(s.Dirs, keeperrefresh.Program)
	if err != nil {
		return answer, err
	}
	channel, err := child.Start[keeperrefresh.Answer, keeperrefresh.Order](cmd, keeperrefresh.MaxAnswer)
	if err != nil {
		return answer, err
	}
	defer func() { _ = channel.Close() }()
	if err := channel.Send(order); err != nil {
		return answer, fmt.Errorf("%s did not start: %w", keeperrefresh.Program, err)
	}
	return channel.Recv()
}
