mod commands;
mod fixtures;
mod recorder;
mod refusals;
mod replay;
mod replica;
