package services

import "lazaret/lazaret-launch/internal/filter/filtertest"

func init() { filtertest.InProcess() }
