// Package refresh answers an agent's request for new tokens.
//
// The request is the agent's own, under its own client id, with the real refresh token in place of the stand-in.
// Sandboxes take turns, and one that has not seen the latest tokens gets stand-ins for those without a request.
package refresh

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"lazaret/lazaret-launch/internal/login/standin"
	"lazaret/lazaret-launch/internal/login/store"
	"lazaret/lazaret-launch/internal/proto/keeperrefresh"
)

const (
	// patience is long, since an answer that nobody waits for is a login lost.
	patience = 2 * time.Minute
	// worthwhile is how long a stored token must still last to be handed out.
	worthwhile = time.Minute
	// usualLife is for a token whose vendor does not say.
	usualLife = time.Hour
)

// refusal is an error that the agent gets in the form of RFC 6749.
type refusal struct {
	status     int
	code, text string
}

func (r refusal) Error() string { return r.text }

// Do returns when any new tokens are on the disk.
func Do(order keeperrefresh.Order) keeperrefresh.Answer {
	c, err := current(order)
	if err == nil {
		return keeperrefresh.Answer{Status: http.StatusOK, Body: encodeGrant(c, order.Placeholder)}
	}
	why := refusal{http.StatusBadGateway, "temporarily_unavailable", err.Error()}
	errors.As(err, &why)
	body, _ := json.Marshal(map[string]string{"error": why.code, "error_description": "lazaret: " + why.text})
	return keeperrefresh.Answer{Status: why.status, Body: body, Problem: why.text}
}

func current(order keeperrefresh.Order) (store.Credential, error) {
	asked, err := parseRequest(order.Request)
	if err != nil || !strings.Contains(asked.fields["refresh_token"], order.Placeholder) {
		return store.Credential{}, refusal{
			http.StatusForbidden, "access_denied", "a sandbox can refresh your login, but cannot make another",
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	locked, err := store.Store(order.Store).Lock(ctx)
	if err != nil {
		return store.Credential{}, err
	}
	defer locked.Release()
	c := locked.Credentials[order.Slot]
	if c.Refresh == "" {
		return c, refusal{http.StatusBadRequest, "invalid_grant", "you are not logged in any more"}
	}
	isNews := asked.fields["refresh_token"] != standin.For(c, order.Placeholder).Refresh
	if isNews && (c.Expires.IsZero() || time.Until(c.Expires) > worthwhile) {
		return c, nil
	}
	if err := locked.Save(); err != nil { // before the old token is spent
		return c, fmt.Errorf("new tokens could not be stored: %w", err)
	}
	asked.fields["refresh_token"] = c.Refresh
	granted, err := exchange(order, asked)
	if err != nil {
		return c, err
	}
	c, shapeErr := granted.apply(c, time.Now())
	locked.Credentials[order.Slot] = c
	return c, errors.Join(shapeErr, locked.Save())
}

// grant is a successful answer, as in RFC 6749. Any other field of a vendor's stays outside.
type grant struct {
	Access    string  `json:"access_token"`
	Refresh   string  `json:"refresh_token,omitempty"`
	Identity  string  `json:"id_token,omitempty"`
	ExpiresIn float64 `json:"expires_in,omitempty"`
	Scope     string  `json:"scope,omitempty"`
	Type      string  `json:"token_type"`
}

// apply takes a new refresh token even from an answer that it refuses, since the old one may be spent.
func (g grant) apply(c store.Credential, now time.Time) (store.Credential, error) {
	const longestLife, longestScope = 10 * 365 * 24 * time.Hour, 2 << 10
	if standin.IsToken(g.Refresh) {
		c.Refresh = g.Refresh
	}
	if !standin.IsToken(g.Access) {
		return c, errors.New("the vendor's answer has a form that Lazaret does not know, so none of it was passed on")
	}
	c.Access, c.Obtained = g.Access, now
	c.Expires = cmp.Or(standin.Expiry(g.Access), now.Add(usualLife))
	if g.ExpiresIn > 0 {
		c.Expires = now.Add(time.Duration(min(g.ExpiresIn, longestLife.Seconds())) * time.Second)
	}
	if standin.IsToken(g.Identity) && c.Identity != "" {
		c.Identity = g.Identity
	}
	if g.Scope != "" && len(g.Scope) <= longestScope && !standin.Shows(c, g.Scope) {
		c.Scope = g.Scope
	}
	return c, nil
}

func encodeGrant(c store.Credential, word string) []byte {
	stand := standin.For(c, word)
	left := usualLife
	if !c.Expires.IsZero() {
		left = max(time.Until(c.Expires).Round(time.Second), time.Second)
	}
	body, _ := json.Marshal(grant{ // it holds only strings and a finite number
		Access: stand.Access, Refresh: stand.Refresh, Identity: stand.Identity,
		ExpiresIn: left.Seconds(), Scope: c.Scope, Type: "Bearer",
	})
	return body
}
