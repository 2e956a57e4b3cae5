"""The posterior over rational spectra: ARMA models of every order, with the exact likelihood."""
