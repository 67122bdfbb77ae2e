names: [red light, amber light, green light]
