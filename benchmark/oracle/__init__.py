"""The oracle, an attack's only access to the victim's predictions, and the engines that compute them."""
