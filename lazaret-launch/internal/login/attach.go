package login

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/login/standin"
	"lazaret/lazaret-launch/internal/login/store"
	"lazaret/lazaret-launch/internal/network/placeholder"
)

// Attach gives a plan the stand-ins of the stored logins, and takes out the keys that an agent would prefer to them.
// It returns a line for each such key.
func (a Agent) Attach(p *plan.Plan, r store.Record, seed []byte) (notes []string) {
	var used []Slot
	for _, slot := range a.Slots {
		c, has := r.Credentials[slot.Name]
		if !has || slices.ContainsFunc(used, slot.competesWith) {
			continue
		}
		used = append(used, slot)
		for _, key := range slot.dropKeys(p) {
			notes = append(notes, fmt.Sprintf("using your %s login, not %s; to use the key: lazaret-launch logout %s",
				slot.Name, key, p.Profile))
		}
		word := placeholder.Of(seed, "login "+p.Profile+" "+slot.Name)
		p.Egress.Secrets = append(p.Egress.Secrets, slot.secret(c, word))
	}
	for i, slot := range a.Slots { // an earlier launch may have left stand-ins, which the agent would prefer to a key
		isTaken := slices.ContainsFunc(used, func(other Slot) bool {
			return other.Variable == "" && other.File == slot.File && other.Entry == slot.Entry
		})
		if slot.Variable == "" && !isTaken {
			name := path.Join(plan.LoginsName, fmt.Sprint("unused-", i))
			p.Files = append(p.Files, plan.File{Name: name, Content: string(encode(slot.entry("")))})
		}
	}
	return notes
}

// HasKey reports whether the plan gives the agent a key in place of a login, as a secret or in the open.
func (a Agent) HasKey(p plan.Plan) bool {
	return slices.ContainsFunc(a.Slots, func(slot Slot) bool { return len(slot.dropKeys(&p)) > 0 })
}

// dropKeys returns the host's names for what it has taken out.
func (s Slot) dropKeys(p *plan.Plan) (dropped []string) {
	p.Egress.Secrets = slices.DeleteFunc(slices.Clone(p.Egress.Secrets), func(secret plan.Secret) bool {
		isKey := slices.Contains(s.Replaces, secret.Name)
		if isKey && secret.Command == nil {
			dropped = append(dropped, secret.From)
		} else if isKey {
			dropped = append(dropped, secret.Name)
		}
		return isKey
	})
	p.Env = slices.DeleteFunc(slices.Clone(p.Env), func(variable plan.Variable) bool {
		isKey := slices.Contains(s.Replaces, variable.Name)
		if isKey {
			dropped = append(dropped, variable.Name)
		}
		return isKey
	})
	return dropped
}

func (s Slot) secret(c store.Credential, word string) plan.Secret {
	stand := standin.For(c, word)
	login := &plan.Login{Slot: s.Name, Placeholder: word, TokenURL: s.TokenURL}
	if s.Variable == "" {
		login.Entry = s.entry(s.render(c, stand))
	} else {
		login.StandIn = placeholder.Kind(c.Access) + word // the same at each launch, as a key's is
	}
	return plan.Secret{Name: s.Variable, From: s.Name + " login", Domains: s.Domains, Login: login}
}

func (s Slot) entry(value string) plan.LoginEntry {
	token := s.Access[strings.LastIndex(s.Access, "/")+1:]
	return plan.LoginEntry{File: path.Join(plan.Home, s.File), Key: s.Entry, Token: token, Value: value}
}
