/** Import it for its effect: it puts the addon in a bundle, and throws if that cannot be used. */
export {};
