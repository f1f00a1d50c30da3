package plan

// LoginsName is the directory under RunDir in which each file holds a LoginEntry for init.
const LoginsName = "logins"

// PlaceholderMark is in every word that stands for a secret or a token.
const PlaceholderMark = "LazaretPlaceholder"

// Login makes a Secret of a stored login. It holds no token: each request gets the one of its moment.
type Login struct {
	Slot        string     `json:"slot"`        // its name in the profile's store
	Placeholder string     `json:"placeholder"` // ends every stand-in of its access token
	TokenURL    string     `json:"token_url"`   // where the agent refreshes it; "" if it never does
	StandIn     string     `json:"stand_in"`    // for the variable that the Secret names, if it names one
	Entry       LoginEntry `json:"entry"`       // otherwise
}

// LoginEntry puts stand-ins into the JSON file in which an agent looks for its login.
type LoginEntry struct {
	File  string `json:"file"`
	Key   string `json:"key"`   // "" for the whole file
	Token string `json:"token"` // the field by which a real login shows, which is left alone
	Value string `json:"value"` // JSON; "" removes the stand-ins that are there
}
